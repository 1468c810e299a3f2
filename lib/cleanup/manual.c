#include "cleanup/manual.h"

#include <errno.h>

#include "cleanup/departure.h"
#include "cleanup/presence.h"
#include "cleanup/scope.h"
#include "cleanup/scratch.h"
#include "ledger/ledger.h"

static int keep_newest(const struct job *run, void *data)
{
	struct job *newest = data;

	if (!run->damaged && run->generation >= newest->generation)
		*newest = *run;
	return 0;
}

static int keep_newest_debt(const struct debt *debt, void *data)
{
	return keep_newest(&debt->job, data);
}

int manual_recall_job(uint32_t id, struct job *job)
{
	*job = (struct job){ 0 };
	(void)ledger_each(id, keep_newest, job);
	(void)debt_each_of_job(id, keep_newest_debt, job);
	return job->id ? 0 : -ENOENT;
}

/* A job whose Epilog never ran is live in the ledger. Only the controller can say otherwise. */
static bool is_lost(const struct pass *pass, uint32_t id, struct census *census)
{
	const struct resident *resident = NULL;

	if (census_take(pass, CENSUS_THOROUGH, census) == 0)
		resident = census_find(census, id, "");
	if (!resident || !resident_shows_no_life(resident) ||
	    census_take(pass, CENSUS_CONTROLLER, census) < 0)
		return false;

	resident = census_find(census, id, "");
	return resident && resident->word == WORD_GONE;
}

void manual_clean_job(struct pass *pass, struct job *job)
{
	auto_census struct census census = { 0 };
	char why[TEXT_MAX];

	enum presence presence =
		presence_find(pass, (struct subject){ SUBJECT_JOB, job->id }, &census, why);
	if (presence != ABSENT &&
	    !(presence == PRESENT_RECORDED && is_lost(pass, job->id, &census))) {
		event_set_scope(&pass->event, SCOPE_JOB, RESULT_SKIPPED, why);
		return;
	}
	if (pass->mode == SWEEP_ACT) {
		departure_run(pass, job);
		return;
	}

	pass->over = job;
	job->duties = DUTY_ALL;
	if (!job->scratch[0])
		(void)scratch_name(pass->site, job);
	job_scope(pass, job);
	(void)user_scope(pass, job);
	(void)idle_scope(pass, job);
}
