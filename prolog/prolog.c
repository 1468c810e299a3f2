#include "prolog/prolog.h"

#include <string.h>
#include <time.h>

#include "check/idle.h"
#include "cleanup/actions.h"
#include "cleanup/job_files.h"
#include "cleanup/private.h"
#include "cleanup/storage.h"
#include "epilog/epilog.h"
#include "epilog/records.h"
#include "epilog/retry.h"
#include "state/ledger.h"
#include "state/lock.h"
#include "state/requeue.h"
#include "state/variables.h"
#include "sys/scope.h"

/* Each step below returns whether the job may go on, and otherwise says why not in here. */
struct prolog {
	struct run *run;
	struct job *job;
	bool has_folders; /* this Prolog has made them, or an earlier one for the same run may have
			   */
	char why[TEXT_MAX]; /* stays "" if an action has failed, since that is a fault of its own */
};

/* RC is the result of trying to do WHAT. */
static bool succeeded(struct prolog *prolog, int rc, const char *what)
{
	if (rc < 0)
		(void)text_printed(prolog->why, "cannot %s: %s", what, strerror(-rc));
	return rc >= 0;
}

/* Slurm can start a Prolog twice for one run, and the second must not clear that run's scratch. */
static bool is_same_run(const struct job *recorded, const struct job *job)
{
	return recorded->uid == job->uid && recorded->restarts == job->restarts;
}

static bool record_job(struct prolog *prolog)
{
	struct job *job = prolog->job;
	struct job recorded;
	int name_rc = 0;

	if (ledger_find_live(job->id, &recorded) == 0 && is_same_run(&recorded, job)) {
		*job = recorded;
		prolog->has_folders = true;
	} else {
		name_rc = job_files_name_scratch(prolog->run, job);
		private_plan(prolog->run, job);
	}

	if (!succeeded(prolog, ledger_put(job), "write the ledger in " STATE_RUNTIME)) {
		/* In report mode the job starts all the same, and then the ledger is not complete.
		 */
		(void)flag_clear(FLAG_MATCHED);
		return false;
	}
	(void)ledger_add_owner(job);
	return succeeded(prolog, name_rc, "name its scratch folder");
}

static void end_earlier_records(const struct prolog *prolog)
{
	auto_ledger struct ledger ledger = { 0 };
	struct job earlier;

	(void)ledger_list(&ledger, prolog->job->id);
	for (size_t i = 0; i < ledger.count; i++) {
		if (ledger.names[i].generation == prolog->job->generation ||
		    !ledger_read(&ledger.names[i], &earlier))
			continue;
		if (earlier.damaged)
			(void)ledger_remove(&earlier);
		else
			records_set_state(prolog->run, &earlier, JOB_ENDED);
	}
}

/* With PrologFlags=RunInJob the new run is in the job's cgroup already. */
static bool new_run_has_processes(const struct run *run, const struct job *job)
{
	auto_job_list struct job_list jobs = { 0 };
	if (presence_list_jobs(run, SEARCH_THOROUGH, &jobs) < 0 || jobs.unsearched[0])
		return true;

	const struct job_status *status = job_list_find(&jobs, job->id, "");
	return !status || rules_job_is_supervised(status);
}

static struct scratch *find_scratch(struct job *job, const char *path)
{
	for (size_t i = 0; path[0] && i < SCRATCH_MAX; i++)
		if (strcmp(job->scratch[i].path, path) == 0)
			return &job->scratch[i];
	return NULL;
}

/* The new run takes over the folders that the earlier one asked to keep, each with its quota. */
static void take_over_kept_scratch(struct job *job, struct job *earlier)
{
	if (earlier->uid != job->uid || job_kept_until_s(earlier) <= time(NULL))
		return;

	for (struct scratch *kept = earlier->scratch; kept < earlier->scratch + SCRATCH_MAX;
	     kept++) {
		struct scratch *same = find_scratch(job, kept->path);
		if (!same || kept->life != SCRATCH_OF_JOB)
			continue;

		if (kept->limit.project) {
			same->limit.project = kept->limit.project;
			(void)ledger_put(job);
		}
		*kept = (struct scratch){ 0 };
	}
}

static bool scratch_is_in_the_way(struct job *job, const struct job *earlier)
{
	for (size_t i = 0; i < SCRATCH_MAX; i++) {
		const struct scratch *old = &earlier->scratch[i];
		unsigned int step = old->life == SCRATCH_UNKEPT ? STEP_UNKEPT : STEP_SCRATCH;

		if (!scratch_is_users(old) && (earlier->steps_left & step) &&
		    find_scratch(job, old->path))
			return true;
	}
	return false;
}

/* The wider scopes of the earlier run stay owed, since its owner is here again. */
static bool clean_up_earlier_run(struct prolog *prolog, struct owed *owed)
{
	struct run *run = prolog->run;
	struct job *earlier = &owed->job;
	unsigned int later = earlier->steps_left & STEP_OWNER;
	char why[TEXT_MAX];

	take_over_kept_scratch(prolog->job, earlier);
	if (new_run_has_processes(run, earlier))
		later |= earlier->steps_left & STEP_PROCESSES;

	/* Its actions are about its own GPUs and the like, which need not be the new run's. */
	auto_strings struct strings variables = { 0 };
	char *const *own_variables = run->variables;
	run->variables = variables_load(OWED_NAME(owed), &variables) == 0 ? variables.items : NULL;

	earlier->steps_left &= ~later;
	epilog_job_scope(run, earlier, why);
	earlier->steps_left |= later;
	if (earlier->steps_left)
		(void)run_store_owed(run, owed, "the job has started again");
	else
		run_drop_owed(run, owed);
	run->variables = own_variables;

	bool in_the_way = scratch_is_in_the_way(prolog->job, earlier);
	if (in_the_way)
		(void)text_copy(prolog->why, TEXT_MAX, why);
	return !in_the_way;
}

static bool clean_up_earlier_runs(struct prolog *prolog)
{
	auto_strings struct strings names = { 0 };
	struct owed owed;

	end_earlier_records(prolog);
	if (run_may_destroy(prolog->run))
		(void)owed_list_of_job(prolog->job->id, &names);
	for (size_t i = 0; i < names.count; i++)
		if (owed_read(names.items[i], &owed) == 0 &&
		    owed.job.generation != prolog->job->generation &&
		    !clean_up_earlier_run(prolog, &owed))
			return false;
	return true;
}

/* A job that started before tidynode was installed has set no flag, but still counts. */
static bool has_unrecorded_job(const struct run *run, const struct job *owner)
{
	auto_job_list struct job_list jobs = { 0 };

	(void)presence_list_jobs(run, SEARCH_LOCAL, &jobs);
	for (size_t index = 0; index < jobs.count; index++) {
		const struct job_status *status = &jobs.items[index];
		if (rules_job_is_unrecorded(status) && (!owner || status->uid == owner->uid))
			return true;
	}
	return false;
}

static bool run_actions(struct prolog *prolog, enum config_scope scope)
{
	enum work_result result = actions_run(prolog->run, ACTION_BEFORE, scope, prolog->job);

	if (result == WORK_OUT_OF_TIME)
		(void)text_printed(prolog->why, "an action was " WORK_OUT_OF_TIME_TEXT);
	return result == WORK_DONE;
}

/*
 * Wait for any cleanup of the user or idle SCOPE, which stops when it sees our record. If this is
 * the user's or the node's first job since, run the actions that come before that. A user's
 * folders are made first, for those actions to use.
 */
static bool enter_scope(struct prolog *prolog, enum config_scope scope)
{
	struct run *run = prolog->run;
	const struct job *owner = scope == CONFIG_SCOPE_USER ? prolog->job : NULL;
	const char *flag = owner ? FLAG_USER(owner->uid) : FLAG_BUSY;

	auto_close int lock =
		lock_take(owner ? LOCK_USER(owner->uid) : LOCK_IDLE, LOCK_EXCLUSIVE, run->deadline);
	if (!succeeded(prolog, lock,
		       owner ? "wait for its owner's cleanup" : "wait for the idle node's cleanup"))
		return false;
	if (owner && !job_files_make_scratch(run, owner, scope, prolog->why))
		return false;
	if (flag_is_set(flag))
		return true;

	bool ran = !actions_exist(run->config, scope) || has_unrecorded_job(run, owner) ||
		   run_actions(prolog, scope);
	/* It is set after a failure too, so that the actions after it undo what was half done. */
	int rc = flag_set(flag);
	return ran && succeeded(prolog, rc, "write to " STATE_RUNTIME);
}

/* The cleanup is stored before the folders are made, so that nothing exists that is not owed. */
static bool set_up(struct prolog *prolog)
{
	struct run *run = prolog->run;
	struct job *job = prolog->job;

	if (!clean_up_earlier_runs(prolog))
		return false;
	if (run_is_enforcing(run))
		storage_follow_tmp(run, job);

	struct owed owed = { .kind = OWED_JOB, .job = *job };
	if (!succeeded(prolog, run_store_owed(run, &owed, ""), "write to " STATE_LASTING) ||
	    !enter_scope(prolog, CONFIG_SCOPE_IDLE) || !enter_scope(prolog, CONFIG_SCOPE_USER) ||
	    !job_files_make_scratch(run, job, CONFIG_SCOPE_JOB, prolog->why) ||
	    !private_make(run, job, prolog->why))
		return false;
	prolog->has_folders = true;
	return run_actions(prolog, CONFIG_SCOPE_JOB);
}

/* Without the folders such an action might never work, and would keep the node drained. */
static void skip_actions_before_cleanup(struct run *run, struct job *job)
{
	struct owed owed = { .kind = OWED_JOB, .job = *job };

	job->steps_left &= ~(unsigned int)STEP_BEFORE_CLEANUP;
	(void)ledger_put(job);
	if (owed_reload(&owed) == 0) {
		owed.job.steps_left = job->steps_left;
		(void)run_store_owed(run, &owed, "");
	}
}

static bool set_up_under_lock(struct prolog *prolog)
{
	uint32_t id = prolog->job->id;

	auto_close int lock = lock_take(LOCK_JOB(id), LOCK_EXCLUSIVE, prolog->run->deadline);
	if (!succeeded(prolog, lock, "take its lock"))
		return false;

	bool ready = set_up(prolog);
	lock_remove(LOCK_JOB(id));
	return ready;
}

/*
 * Slurm can send a job to a node that has a fault: a reboot or an administrator may have lifted our
 * drain. They may also have fixed the cause, so a whole check is run first. Returns whether a fault
 * is left after that, and sets REASON.
 */
static bool node_is_faulty(const struct run *run, char reason[static REASON_MAX])
{
	char conf[PATH_MAX + sizeof("SLURM_CONF=")];
	char *argv[] = { SBINDIR "/tidynode-check", NULL };
	char *envp[] = { TEXT("SLURMD_NODENAME=%s", run->node->name),
			 run->node->conf[0] ? conf : NULL, NULL };
	char output[TEXT_MAX];

	if (!run_may_destroy(run) || !drain_is_wanted(reason))
		return false;

	(void)text_format(conf, sizeof(conf), "SLURM_CONF=%s", run->node->conf);
	(void)child_run_program(argv, envp, deadline_in(deadline_left_ms(run->deadline) * 2L / 3),
				output, sizeof(output));
	return drain_is_wanted(reason);
}

void prolog_run(struct run *run, struct job *job)
{
	struct prolog prolog = { .run = run, .job = job };
	char reason[REASON_MAX];
	bool refused = node_is_faulty(run, reason);

	/* The record comes before any lock, since it is what makes the holder of one stop. */
	bool recorded = record_job(&prolog);
	int waited = recorded ? idle_checks_await(run) : 0;
	/* An idle check may have failed just before it saw the record. */
	if (waited > 0 && run_may_destroy(run))
		refused = drain_is_wanted(reason);

	if (refused) {
		event_add_problem(&run->event,
				  "the job must not start, since the node has a fault: %s",
				  text_after(reason, REASON_MARK));
		run->faulted = true;
	} else if (recorded && succeeded(&prolog, waited, "wait for an idle check to give way") &&
		   set_up_under_lock(&prolog)) {
		(void)requeue_note_remove(job->id);
	} else if (prolog.why[0]) {
		retry_note_setup(run, job, prolog.why);
	}
	if (recorded && !prolog.has_folders && actions_exist(run->config, CONFIG_SCOPE_CLEANUP))
		skip_actions_before_cleanup(run, job);
}
