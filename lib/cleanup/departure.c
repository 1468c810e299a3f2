#include "cleanup/departure.h"

#include <string.h>

#include "cleanup/handover.h"
#include "cleanup/scope.h"
#include "cleanup/scratch.h"
#include "ledger/ledger.h"
#include "ledger/lock.h"
#include "ledger/mark.h"
#include "ledger/register.h"
#include "sys/proc.h"
#include "sys/scope.h"

void departure_note(struct pass *pass, struct job *job, enum job_state state)
{
	if (job->state == JOB_LIVE)
		job->ended_ms = proc_uptime_ms();
	job->state = state;
	job->keep_until_s = job_kept_until_s(job);

	/* On a full /run, having no record is nearer the truth than having a live one. */
	int rc = ledger_put(job);
	if (rc < 0) {
		(void)ledger_remove(job);
		event_add_problem(&pass->event, "cannot write the ledger in %s: %s", STATE_RUNTIME,
				  strerror(-rc));
	}
}

/* While anything of the job lingers, only its record tells others that it is not live. */
static bool may_linger(const struct pass *pass, const struct job *job)
{
	return (job->duties & DUTY_PROCESSES) || !pass_may_destroy(pass) ||
	       slurmconf_has_flag(&pass->site->slurmconf, "PrologFlags", "RunInJob");
}

static void owe_all(struct pass *pass, struct debt *debt, const char *why)
{
	for (enum event_scope scope = SCOPE_JOB; scope <= SCOPE_IDLE; scope++)
		event_set_scope(&pass->event, scope, RESULT_OWED, why);
	departure_note(pass, &debt->job, JOB_ENDED);
	(void)pass_owe(pass, debt, why);
}

void departure_pay(struct pass *pass, struct debt *debt)
{
	struct job *job = &debt->job;

	job_scope(pass, job);
	/* Before we look, so that of Epilogs that end together one finds all others past this. */
	departure_note(pass, job, JOB_ENDED);
	if (job->duties & DUTY_OWNER) {
		int user_rc = user_scope(pass, job);
		if (idle_scope(pass, job) == 0 && user_rc == 0)
			job->duties &= ~(unsigned int)DUTY_OWNER;
	}

	const char *why = pass->event.scopes[SCOPE_JOB].why;
	if (job->duties)
		(void)pass_owe(pass, debt,
			       why[0] ? why : "its owner's cleanup could not be recorded");
	else
		pass_paid(pass, debt);
	if (!may_linger(pass, job))
		(void)ledger_remove(job);
}

struct search {
	struct pass *pass;
	struct job *job;
	int64_t last_generation; /* of the runs that are known to be over */
	bool found;
};

static bool take_if_newest(struct search *search, const struct job *run)
{
	if (run->uid != search->job->uid ||
	    (search->found && run->generation < search->job->generation))
		return false;
	*search->job = *run;
	search->found = true;
	return true;
}

/* Any other live record of this id is of a run whose Epilog never came. */
static int end_record(const struct job *record, void *data)
{
	struct search *search = data;
	struct job run = *record;

	if (run.damaged) {
		(void)ledger_remove(&run);
	} else if (run.state == JOB_LIVE) {
		if (run.generation > search->last_generation)
			return 1;
		departure_note(search->pass, &run, JOB_ENDING);
		(void)take_if_newest(search, &run);
	}
	return 0;
}

static int recall_debt(const struct debt *debt, void *data)
{
	(void)take_if_newest(data, &debt->job);
	return 0;
}

/*
 * Replace JOB with what was recorded of it, and end it in the ledger. Returns false if the job has
 * started again. Slurm starts none beside its own Epilog, but waits for no other caller.
 */
static bool end_in_ledger(struct pass *pass, struct job *job)
{
	struct search search = { .pass = pass,
				 .job = job,
				 .last_generation =
					 pass->hook_job_id ? INT64_MAX : job->generation };

	if (ledger_each(job->id, end_record, &search) > 0)
		return false;
	if (search.found)
		return true;

	/* No Prolog ran, or this is a second Epilog, which must not take kept scratch. */
	pass->prolog_missed = true;
	(void)mark_clear(MARK_MATCHED);
	(void)debt_each_of_job(job->id, recall_debt, &search);
	(void)register_add_owner(job);
	job->state = JOB_LIVE;
	job->duties = DUTY_ALL;
	departure_note(pass, job, JOB_ENDING);
	return true;
}

void departure_run(struct pass *pass, struct job *job)
{
	auto_close int lock = lock_take(LOCK_JOB(job->id), LOCK_EXCLUSIVE, pass->deadline);

	int64_t restarts = job->restarts;
	if (!end_in_ledger(pass, job)) {
		event_set_scope(&pass->event, SCOPE_JOB, RESULT_SKIPPED,
				"the job has started again");
		return;
	}
	handover_expect_return(pass, job, restarts);
	pass->over = job;
	if (!job->scratch[0])
		(void)scratch_name(pass->site, job);

	struct debt debt = { .kind = DEBT_JOB, .job = *job };
	struct debt stored = debt;
	if (!pass->site->config_valid) {
		owe_all(pass, &debt, "the configuration is invalid");
	} else if (lock < 0) {
		owe_all(pass, &debt, TEXT("cannot take the job's lock: %s", strerror(-lock)));
	} else {
		/* The sweeps learn from the debt that scratch is kept. */
		if (pass->prolog_missed || job->keep_until_s || debt_reload(&stored) < 0)
			(void)pass_owe(pass, &debt, "");
		departure_pay(pass, &debt);
	}
	if (lock >= 0)
		lock_retire(LOCK_JOB(job->id));
}
