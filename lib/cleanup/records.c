#include "cleanup/records.h"

#include "cleanup/census.h"
#include "cleanup/departure.h"
#include "ledger/ledger.h"
#include "ledger/lock.h"
#include "sys/scope.h"

struct review {
	struct pass *pass;
	enum records_mode mode;
	struct census census; /* by the node's own signs */
	struct census answer; /* by the controller */
	int64_t begun_us;     /* on the clock of job.generation */
	bool counted;
	unsigned int lost;
};

static void review_end(struct review *review)
{
	census_free(&review->census);
	census_free(&review->answer);
}

#define auto_review __attribute__((cleanup(review_end)))

static bool any_shows_no_life(const struct census *census)
{
	for (size_t index = 0; index < census->count; index++)
		if (resident_shows_no_life(&census->residents[index]))
			return true;
	return false;
}

static void end_lost_job(struct pass *pass, const struct job *record)
{
	struct debt debt = { .kind = DEBT_JOB, .job = *record };
	struct job still;

	/* A hook that holds the lock is seeing to the job, or has just done so. */
	auto_close int lock = lock_take(LOCK_JOB(record->id), LOCK_EXCLUSIVE, deadline_in(0));
	if (lock < 0)
		return;
	if (record->damaged) {
		(void)ledger_remove(record);
	} else if (ledger_find_live(record->id, &still) == 0 &&
		   still.generation == record->generation) {
		(void)pass_owe(pass, &debt, "its Epilog never ran");
		departure_note(pass, &debt.job, JOB_ENDED);
	}
	lock_retire(LOCK_JOB(record->id));
}

static int end_if_lost(const struct job *record, void *data)
{
	struct review *review = data;
	const struct resident *signs = census_find(&review->census, record->id, "");
	const struct resident *word = census_find(&review->answer, record->id, "");

	/* A run that was recorded after we asked is not in the answer either. */
	if (record->state != JOB_LIVE || record->generation >= review->begun_us || !word ||
	    word->word != WORD_GONE || !signs || !resident_shows_no_life(signs))
		return 0;

	review->lost++;
	if (review->mode == RECORDS_MEND)
		end_lost_job(review->pass, record);
	return 0;
}

unsigned int records_end_lost(struct pass *pass, enum records_mode mode)
{
	auto_review struct review review = { .pass = pass,
					     .mode = mode,
					     .begun_us = job_next_generation() };

	if (census_take(pass, CENSUS_THOROUGH, &review.census) < 0 ||
	    !any_shows_no_life(&review.census))
		return 0;
	if (census_take(pass, CENSUS_CONTROLLER, &review.answer) < 0) {
		event_add_problem(&pass->event, "cannot ask about jobs that show no life: %s",
				  review.answer.error);
		return 0;
	}
	(void)ledger_each(LEDGER_ANY_JOB, end_if_lost, &review);
	return review.lost;
}

static bool lingers(struct review *review, const struct job *record)
{
	if (!review->counted && census_take(review->pass, CENSUS_LOCAL, &review->census) < 0)
		return true;
	review->counted = true;

	const struct resident *resident = census_find(&review->census, record->id, "");
	return !resident || resident->in_cgroup || !resident_is_silent(resident);
}

static int drop_if_over(const struct job *record, void *data)
{
	struct review *review = data;
	struct job run = *record;

	auto_close int lock = lock_take(LOCK_JOB(run.id), LOCK_EXCLUSIVE, deadline_in(0));
	if (lock < 0)
		return 0;
	if (!lingers(review, &run))
		(void)ledger_remove(&run);
	else if (run.state == JOB_ENDING) /* its Epilog died, and nobody should wait for that */
		departure_note(review->pass, &run, JOB_ENDED);
	lock_retire(LOCK_JOB(run.id));
	return 0;
}

void records_drop_ended(struct pass *pass)
{
	auto_review struct review review = { .pass = pass };

	(void)ledger_each_ended(drop_if_over, &review);
}
