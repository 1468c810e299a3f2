#include "cleanup/arrival.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "cleanup/action.h"
#include "cleanup/census.h"
#include "cleanup/departure.h"
#include "cleanup/handover.h"
#include "cleanup/private.h"
#include "cleanup/scope.h"
#include "cleanup/scratch.h"
#include "cleanup/worker.h"
#include "ledger/ledger.h"
#include "ledger/lock.h"
#include "ledger/mark.h"
#include "ledger/register.h"
#include "ledger/requeue.h"
#include "sys/scope.h"

#define SETUP_CAUSE "setup"

struct arrival {
	struct pass *pass;
	struct job *job;
	char why[TEXT_MAX];
};

static int fail(struct arrival *arrival, int rc, const char *what)
{
	(void)text_printed(arrival->why, "cannot %s: %s", what, strerror(-rc));
	return rc;
}

/* Slurm can start a Prolog twice for one run, and the second must not clear that run's scratch. */
static bool is_same_run(const struct job *recorded, const struct job *job)
{
	return recorded->uid == job->uid && recorded->restarts == job->restarts;
}

static int record(struct arrival *arrival)
{
	struct job *job = arrival->job;
	struct job recorded;
	int name_rc = 0;

	if (ledger_find_live(job->id, &recorded) == 0 && is_same_run(&recorded, job)) {
		*job = recorded;
	} else {
		name_rc = scratch_name(arrival->pass->site, job);
		handover_plan(arrival->pass, job);
	}

	int rc = ledger_put(job);
	if (rc < 0) {
		/* In report mode the job starts all the same, and then the ledger is not whole. */
		(void)mark_clear(MARK_MATCHED);
		return fail(arrival, rc, "write the ledger in " STATE_RUNTIME);
	}
	(void)register_add_owner(job);
	return name_rc < 0 ? fail(arrival, name_rc, "name its scratch folder") : 0;
}

static int end_earlier_record(const struct job *record, void *data)
{
	const struct arrival *arrival = data;
	struct job run = *record;

	if (run.generation == arrival->job->generation)
		return 0;
	if (run.damaged)
		(void)ledger_remove(&run);
	else
		departure_note(arrival->pass, &run, JOB_ENDED);
	return 0;
}

/* With PrologFlags=RunInJob the new run is in the job's cgroup already. */
static bool new_run_has_processes(const struct pass *pass, const struct job *job)
{
	auto_census struct census census = { 0 };
	if (census_take(pass, CENSUS_THOROUGH, &census) < 0 || census.blind_spot[0])
		return true;

	const struct resident *resident = census_find(&census, job->id, "");
	return !resident || !resident_is_silent(resident);
}

/* The wider scopes of the earlier run stay owed: its owner is here again. */
static int settle_earlier_run(const struct debt *stored, void *data)
{
	struct arrival *arrival = data;
	struct pass *pass = arrival->pass;
	struct debt debt = *stored;
	struct job *earlier = &debt.job;
	if (earlier->generation == arrival->job->generation)
		return 0;

	bool same_scratch = strcmp(earlier->scratch, arrival->job->scratch) == 0;
	unsigned int later = earlier->duties & DUTY_OWNER;
	if (same_scratch && earlier->uid == arrival->job->uid &&
	    job_kept_until_s(earlier) > time(NULL))
		earlier->duties &= ~(unsigned int)DUTY_SCRATCH;
	if (new_run_has_processes(pass, earlier))
		later |= earlier->duties & DUTY_PROCESSES;

	earlier->duties &= ~later;
	job_scope(pass, earlier);
	bool scratch_in_the_way =
		same_scratch && earlier->scratch[0] && (earlier->duties & DUTY_SCRATCH);
	earlier->duties |= later;

	if (earlier->duties)
		(void)pass_owe(pass, &debt, "the job has started again");
	else
		pass_paid(pass, &debt);
	if (!scratch_in_the_way)
		return 0;
	(void)text_copy(arrival->why, TEXT_MAX, pass->event.scopes[SCOPE_JOB].why);
	return 1;
}

/* A job that was here before tidynode is not the first, whatever the mark says. */
static bool has_unrecorded_company(const struct pass *pass, const struct job *owner)
{
	auto_census struct census census = { 0 };

	(void)census_take(pass, CENSUS_LOCAL, &census);
	for (size_t index = 0; index < census.count; index++) {
		const struct resident *resident = &census.residents[index];
		if (resident_is_unrecorded(resident) && (!owner || resident->uid == owner->uid))
			return true;
	}
	return false;
}

static int run_actions(struct arrival *arrival, enum config_scope scope)
{
	int rc = actions_run(arrival->pass, ACTION_BEFORE, scope, arrival->job);

	if (rc == -ETIME)
		(void)text_printed(arrival->why, "an action was cut off by the deadline");
	return rc;
}

/* Wait for any sweep of SCOPE, which sees the record and gives way, and begin the scope anew. */
static int enter(struct arrival *arrival, enum config_scope scope)
{
	struct pass *pass = arrival->pass;
	const struct job *owner = scope == CONFIG_SCOPE_USER ? arrival->job : NULL;
	const char *mark = owner ? MARK_USER(owner->uid) : MARK_BUSY;

	auto_close int lock = lock_take(owner ? LOCK_USER(owner->uid) : LOCK_IDLE, LOCK_EXCLUSIVE,
					pass->deadline);
	if (lock < 0)
		return fail(arrival, lock,
			    owner ? "wait for its owner's cleanup" : "wait for the idle scope");
	if (mark_is_set(mark))
		return 0;

	int rc = 0;
	if (actions_exist(pass->config, scope) && !has_unrecorded_company(pass, owner))
		rc = run_actions(arrival, scope);
	/* Also after a failure, so that the actions after it undo what was half done. */
	int mark_rc = mark_set(mark);
	if (rc < 0)
		return rc;
	return mark_rc < 0 ? fail(arrival, mark_rc, "write to " STATE_RUNTIME) : 0;
}

/* The debt comes before the folders, so that nothing is made that is not also owed. */
static int set_up(struct arrival *arrival)
{
	struct pass *pass = arrival->pass;
	struct job *job = arrival->job;

	(void)ledger_each(job->id, end_earlier_record, arrival);
	if (pass_may_destroy(pass) && debt_each_of_job(job->id, settle_earlier_run, arrival) > 0)
		return -EBUSY;

	int rc = pass_owe(pass, &(struct debt){ .kind = DEBT_JOB, .job = *job }, "");
	if (rc < 0)
		return fail(arrival, rc, "write to " STATE_LASTING);

	rc = enter(arrival, CONFIG_SCOPE_IDLE);
	if (rc == 0)
		rc = enter(arrival, CONFIG_SCOPE_USER);
	if (rc == 0 && job->scratch[0] && pass->mode == SWEEP_ACT)
		rc = scratch_make(pass, job, arrival->why);
	if (rc == 0 && (rc = private_make(pass, job)) < 0)
		return fail(arrival, rc, "write the ledger in " STATE_RUNTIME);
	return rc == 0 ? run_actions(arrival, CONFIG_SCOPE_JOB) : rc;
}

static int set_up_under_lock(struct arrival *arrival)
{
	uint32_t id = arrival->job->id;

	auto_close int lock = lock_take(LOCK_JOB(id), LOCK_EXCLUSIVE, arrival->pass->deadline);
	if (lock < 0)
		return fail(arrival, lock, "take its lock");

	int rc = set_up(arrival);
	lock_retire(LOCK_JOB(id));
	return rc;
}

static void conclude(const struct arrival *arrival, int rc)
{
	struct pass *pass = arrival->pass;
	struct debt debt = { .kind = DEBT_SETUP, .job = *arrival->job };

	if (rc == 0) {
		pass_clear_fault(pass, SETUP_CAUSE);
		pass_paid(pass, &debt);
	} else if (arrival->why[0]) { /* otherwise an action failed, and has its own fault */
		const char *text =
			TEXT("job %" PRIu32 " could not be set up: %s", debt.job.id, arrival->why);
		pass_fault(pass, SETUP_CAUSE, text);
		if (pass_may_destroy(pass))
			(void)pass_owe(pass, &debt, text);
	}
}

void arrival_run(struct pass *pass, struct job *job)
{
	struct arrival arrival = { .pass = pass, .job = job };

	/* The record comes before any lock: it is what makes the holder of one give way. */
	int rc = record(&arrival);
	if (rc == 0)
		rc = set_up_under_lock(&arrival);
	if (rc == 0)
		(void)requeue_note_remove(job->id);
	conclude(&arrival, rc);
}

void arrival_retry(struct pass *pass, struct debt *debt)
{
	struct job job = debt->job;
	struct arrival arrival = { .pass = pass, .job = &job };

	job.state = JOB_ENDED;
	job.scratch[0] = '\0';
	int rc = ledger_put(&job);
	if (rc < 0)
		(void)fail(&arrival, rc, "write the ledger in " STATE_RUNTIME);
	if (rc == 0 && (rc = scratch_name(pass->site, &job)) < 0)
		(void)fail(&arrival, rc, "name its scratch folder");
	if (rc == 0 && job.scratch[0])
		rc = scratch_make(pass, &job, arrival.why);
	if (rc == 0 && job.scratch[0])
		rc = scratch_discard(pass, &job, arrival.why);
	conclude(&arrival, rc);
}
