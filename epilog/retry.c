#include "epilog/retry.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "cleanup/actions.h"
#include "cleanup/job_files.h"
#include "cleanup/private.h"
#include "cleanup/worker.h"
#include "epilog/age.h"
#include "epilog/backoff.h"
#include "epilog/epilog.h"
#include "epilog/reaper.h"
#include "epilog/records.h"
#include "state/ledger.h"
#include "state/lock.h"
#include "state/variables.h"
#include "sys/scope.h"

#define LOCK_SEARCH(uid) TEXT("search.%u", (uid))

enum {
	/* The node waits for an Epilog, and an owed cleanup may be stuck on a dead mount. */
	EPILOG_SHARE_MS = 5000,
	REAPER_WAIT_MS = 2000,
	SEARCH_LIMIT_MS = 60 * 60 * 1000,
};

void retry_note_setup(struct run *run, const struct job *job, const char *why)
{
	struct owed owed = { .kind = OWED_SETUP, .job = *job };

	if (!why) {
		run_clear_fault(run, SETUP_CAUSE);
		run_drop_owed(run, &owed);
		return;
	}

	const char *text = TEXT("job %" PRIu32 " could not be set up: %s", job->id, why);
	run_set_fault(run, SETUP_CAUSE, text);
	if (run_may_destroy(run))
		(void)run_store_owed(run, &owed, text);
}

static bool succeeded(int rc, const char *what, char why[static TEXT_MAX])
{
	if (rc < 0)
		(void)text_printed(why, "cannot %s: %s", what, strerror(-rc));
	return rc >= 0;
}

/*
 * Do for the job of OWED, which is over, all that a Prolog does on the node's disks, as if it were
 * a new run. That run is then cleaned up after like any other. Returns false with the cause in WHY.
 */
static bool setup_works(struct run *run, const struct owed *owed, char why[static TEXT_MAX])
{
	struct owed trial = { .kind = OWED_JOB, .job = owed->job };
	struct job *job = &trial.job;

	job->generation++; /* the same at each try, so that failed ones do not pile up */
	job->state = JOB_ENDED;
	job->ended_ms = proc_uptime_ms();
	job->steps_left = STEP_PRIVATE | STEP_SCRATCH | STEP_UNKEPT;
	job->keep_until_s = 0;
	job->setup = (struct setup){ 0 };
	memset(job->scratch, 0, sizeof(job->scratch));
	if (!succeeded(job_files_name_scratch(run, job), "name its scratch folder", why))
		return false;
	private_plan(run, job);
	job_files_plan_trial(job);

	bool works = succeeded(ledger_put(job), "write the ledger in " STATE_RUNTIME, why) &&
		     succeeded(owed_put(&trial), "write to " STATE_LASTING, why) &&
		     job_files_make_scratch(run, job, CONFIG_SCOPE_JOB, why) &&
		     private_make(run, job, why);
	epilog_finish(run, &trial);
	return works;
}

/* What was left of one job, under its lock and only if it is provably over. */
static void retry_for_job(struct run *run, struct owed *owed)
{
	auto_job_list struct job_list jobs = { 0 };
	uint32_t id = owed->job.id;
	char why[TEXT_MAX];

	auto_close int lock = lock_take(LOCK_JOB(id), LOCK_EXCLUSIVE, deadline_in(0));
	if (lock < 0)
		return;

	bool over = owed_reload(owed) == 0 && owed->job.id == id &&
		    presence_find(run, (struct subject){ SUBJECT_JOB, id }, &jobs, why) == ABSENT;
	if (over && owed->kind == OWED_ACTION) {
		action_retry(run, owed);
	} else if (over && owed->kind == OWED_SETUP) {
		retry_note_setup(run, &owed->job, setup_works(run, owed, why) ? NULL : why);
	} else if (over) {
		/* Its time of ending may be from before a reboot, so it is taken anew. */
		owed->job.state = JOB_LIVE;
		records_set_state(run, &owed->job, JOB_ENDED);
		epilog_finish(run, owed);
	}
	lock_remove(LOCK_JOB(id));
}

static void retry_action(struct run *run, struct owed *owed)
{
	auto_absence struct absence absence = ABSENCE_NONE;
	enum config_scope scope = action_scope_of(run->config, owed);
	const struct job *owner = scope == CONFIG_SCOPE_USER ? &owed->job : NULL;

	if (scope == CONFIG_SCOPE_JOB)
		retry_for_job(run, owed);
	else if (!scope || presence_lock_if_absent(&absence, run, owner) == ABSENT)
		action_retry(run, owed);
}

/* OWN is the job of the Epilog that asks, or NULL in a check. */
static bool is_for_now(const struct owed *owed, const struct job *own)
{
	const struct job *job = &owed->job;

	if (owed_is_kept_scratch(owed))
		return false;
	if (!own)
		return true;

	/* What this Epilog has just failed to do would fail again, and what it passed on is not
	 * ours. */
	if (job->id == own->id && job->generation == own->generation)
		return false;
	/* A search holds its user's lock for long. */
	if (owed->kind == OWED_USER || owed->kind == OWED_SEARCH)
		return job->uid != own->uid && !lock_is_held(LOCK_SEARCH(job->uid));
	return owed->kind == OWED_JOB;
}

/* A cleanup that fails as it did before would fill the log with one line for each try. */
static bool is_worth_reporting(const struct run *run, bool done)
{
	bool ran = run->event.action_count > 0;

	for (enum event_scope scope = 0; scope < SCOPE_COUNT; scope++)
		ran |= run->event.scopes[scope].result == RESULT_DONE;
	return run->new_fault || event_has_removed(&run->event) || (done && ran);
}

/* Returns whether STORED got done. */
static bool retry_one(struct run *parent, const struct owed *stored, struct deadline deadline)
{
	auto_run struct run run = { .prolog_missed = parent->prolog_missed,
				    .event.job = &stored->job };
	auto_strings struct strings variables = { 0 };
	enum run_caller caller = stored->kind == OWED_SEARCH ? RUN_SEARCH : RUN_RETRY;
	struct owed owed = *stored;

	if (variables_load(OWED_NAME(stored), &variables) == 0)
		run.variables = variables.items;
	if (run_open(&run, parent->settings, caller, deadline) < 0)
		return false;
	if (owed.kind == OWED_USER || owed.kind == OWED_SEARCH)
		(void)epilog_user_scope(&run, &owed.job);
	else if (owed.kind == OWED_IDLE)
		(void)epilog_idle_scope(&run, &owed.job);
	else if (owed.kind == OWED_ACTION)
		retry_action(&run, &owed);
	else
		retry_for_job(&run, &owed);

	bool done = owed_reload(&owed) == -ENOENT;
	if (!done && run.work_failed && !event_has_removed(&run.event))
		backoff_note_failure(stored);
	else
		backoff_forget(stored);
	parent->faulted |= run.new_fault;
	parent->new_fault |= run.new_fault;
	/* No Epilog has tried a search before, so none has told of its failure. */
	bool failed_anew =
		caller == RUN_SEARCH && run.work_failed && strcmp(owed.why, stored->why) != 0;
	if (failed_anew || is_worth_reporting(&run, done))
		run_report(&run);
	return done;
}

/* The user's Prolog waits for this process to stop the search, so its priority is not lowered. */
static void start_search(struct run *run, uid_t uid)
{
	struct owed owed = { OWED_SEARCH, .job.uid = uid };

	if (!run_may_destroy(run) || lock_is_held(LOCK_SEARCH(uid)))
		return;

	pid_t pid = worker_start_in_background("tidynode-search");
	if (pid < 0)
		event_add_problem(&run->event, "cannot start a search: %s", strerror(-pid));
	if (pid != 0)
		return;

	worker_restore_priority();
	auto_close int lock = lock_take(LOCK_SEARCH(uid), LOCK_EXCLUSIVE, deadline_in(0));
	if (lock >= 0 && owed_reload(&owed) == 0)
		(void)retry_one(run, &owed, deadline_in(SEARCH_LIMIT_MS));
	_exit(0);
}

/* They come last, since each holds its user's lock, for which the other cleanups would wait. */
static void start_owed_searches(struct run *run)
{
	auto_strings struct strings names = { 0 };
	struct owed owed;

	(void)owed_list(&names);
	for (size_t i = 0; i < names.count; i++)
		if (text_after(names.items[i], owed_kind_name(OWED_SEARCH)) &&
		    owed_read(names.items[i], &owed) == 0 && !backoff_holds(run, &owed))
			start_search(run, owed.job.uid);
}

static unsigned int retry_due(struct run *run, const struct job *own, struct deadline deadline)
{
	auto_strings struct strings names = { 0 };
	unsigned int done = 0;
	bool any_due = false;
	struct owed owed;

	if (run_may_destroy(run))
		(void)owed_list_due(own ? OWED_WITHOUT_MARKED : OWED_WITH_KEPT, &names);
	for (size_t i = 0; i < names.count; i++) {
		/* One that is stuck on a dead mount must leave time for those after it. */
		struct deadline share = deadline_in(deadline_left_ms(deadline) * 2L / 3);
		if (deadline_passed(share))
			break;
		if (owed_read(names.items[i], &owed) < 0)
			continue;

		owed_mark_kept(&owed);
		if (!is_for_now(&owed, own) || backoff_holds(run, &owed))
			continue;
		any_due = true;
		if (owed.kind != OWED_SEARCH)
			done += retry_one(run, &owed, share);
	}
	if (any_due)
		start_owed_searches(run);
	records_drop_ended(run);
	return done;
}

void retry_after_job(struct run *run, const struct job *job)
{
	struct deadline share = deadline_in(run->config->processes.grace_ms + EPILOG_SHARE_MS);

	/* One at a time, or each of many Epilogs would look at what all the others owe. */
	auto_close int lock = lock_take("settle", LOCK_EXCLUSIVE, deadline_in(0));
	if (lock != -ETIMEDOUT)
		(void)retry_due(run, job, deadline_earlier(run->deadline, share));
	if (run->event.findings->tally.postponed)
		start_search(run, job->uid);
}

/* This lets one check both see that the trash has been emptied and lift the drain. */
static void await_reaper_if_faulted(const struct run *run)
{
	auto_faults struct faults faults = { 0 };
	struct deadline deadline = deadline_earlier(run->deadline, deadline_in(REAPER_WAIT_MS));
	int64_t pause_us = 0;

	(void)faults_load(&faults);
	while (faults.count > 0 && reaper_is_busy() && deadline_pause(deadline, &pause_us))
		continue;
}

unsigned int retry_everything(struct run *run)
{
	unsigned int done = retry_due(run, NULL, run->deadline);

	state_drop_drafts();
	backoff_drop_stale();
	age_start(run);
	if (run_may_destroy(run)) {
		reaper_retry(run);
		await_reaper_if_faulted(run);
	}
	return done;
}
