/*
 * The first of the three files that an audit reads: what is cleaned up, when, and in what order.
 * cleanup/rules.c decides about each process and file, and cleanup/destroy.c acts.
 *
 * An Epilog locks its job, marks it as ended, runs the steps of the table below, and stores what it
 * could not finish as an owed cleanup. Each step belongs to a scope, which says whose things it may
 * touch and what must be proved first:
 *
 *	job	what belongs to the job alone		the job is over
 *	user	all that its owner has on the node	they are absent, and not exempt
 *	idle	the node's caches			everybody is absent
 *	age	a user's old files			as for user, and they have no process at all
 *
 * A job's GPUs belong to it alone while no live job has them. Then a process outside any job that
 * holds one is killed, whoever its owner is, unless it is exempt or protected.
 *
 * A user is absent if they have no live job, and no HTCondor job, protected cgroup or kept login.
 * The proof is found under a lock that their next Prolog waits for. It is looked at again about
 * every 20 ms, and the work is stopped if they have come back.
 *
 * Slurm's starting the Epilog is the proof that a job is over. The same steps are also run by:
 *
 *	epilog/retry.c	for owed cleanups, in later Epilogs and checks, once a job is not live
 *			and in the background, for a user's files in others' large folders
 *	admin/clean.c	for `tidynode clean`, which refuses a job that may be live
 *	prolog/prolog.c	the job scope of an earlier run, when a requeued job comes back
 *	epilog/age.c	the age scope, in the background, once in each age_interval
 *
 * Only two other things remove or move a user's files. The reaper (epilog/reaper.c) empties the
 * trash, to which these steps move a job's folders. And whatever a user has put in the place of a
 * job's folder or of a trash is renamed aside when that is made (cleanup/job_dir.c).
 *
 * In report mode, and while the configuration is invalid, nothing is removed and nothing drains.
 */
#include "epilog/epilog.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "check/idle.h"
#include "cleanup/actions.h"
#include "cleanup/destroy.h"
#include "cleanup/exempt.h"
#include "cleanup/files.h"
#include "cleanup/gpus.h"
#include "cleanup/ipc.h"
#include "cleanup/job_files.h"
#include "cleanup/processes.h"
#include "cleanup/worker.h"
#include "epilog/records.h"
#include "state/lock.h"
#include "sys/scope.h"
#include "sys/units.h"

enum {
	SECOND_LOOK_MS = 200, /* for a process that has outlived a whole kill_wait before */
	WIND_UP_MS = 500,     /* what a worker leaves of the deadline, to report in */
};

/* One scope, while it is being cleaned up. */
struct cleanup {
	struct run *run;
	const struct job *job;
	struct absence *absence;  /* the proof and its lock; NULL in the job scope */
	struct account account;	  /* in the user and age scopes */
	struct cgroup_job cgroup; /* the job's, once a precondition has found it */
	struct kill_waits waits;
	bool only_warn;	    /* the configuration says so of the step at hand */
	char why[TEXT_MAX]; /* why steps are left, or "" while none is */
};

static void leave_undone(struct cleanup *cleanup, const char *why)
{
	if (!strstr(cleanup->why, why))
		(void)text_append(cleanup->why, TEXT_MAX, "%s%s", cleanup->why[0] ? "; " : "", why);
}

/* The preconditions of the steps. */

enum precondition {
	NOTHING_TO_DO,
	RUN_NOW,
	NOT_YET, /* it has called leave_undone() */
};

static enum precondition run_if(bool condition)
{
	return condition ? RUN_NOW : NOTHING_TO_DO;
}

static enum precondition always(struct cleanup *cleanup)
{
	(void)cleanup;
	return RUN_NOW;
}

static enum precondition job_has_cgroup(struct cleanup *cleanup)
{
	struct run *run = cleanup->run;
	const struct job *job = cleanup->job;
	auto_cgroup_jobs struct cgroup_jobs cgroups = { 0 };

	if (!run_has_scope(run, CONFIG_SCOPE_JOB) || !run->config->processes.enabled)
		return NOTHING_TO_DO;

	int rc = cgroup_jobs_list(&cgroups);
	if (rc < 0) {
		leave_undone(cleanup, TEXT("cannot list the cgroups: %s", strerror(-rc)));
		return NOT_YET;
	}

	const struct cgroup_job *found = cgroup_jobs_find(
		&cgroups, job->id, job->sluid[0] ? job->sluid : NULL, run->node->name);
	if (found)
		cleanup->cgroup = *found;
	else if (cgroups.layout == CGROUP_LAYOUT_UNKNOWN) /* a later try would know no more */
		event_add_problem(&run->event,
				  "skipped the job's cgroup: unknown cgroup layout at %s",
				  ESCAPED(cgroups.unknown));
	return run_if(found);
}

/* Removing the folders would lose what a `before = cleanup` action has yet to copy out of them. */
static enum precondition run_unless_action_waits(struct cleanup *cleanup, bool has_folders)
{
	if (!has_folders || !actions_need_folders(cleanup->run, cleanup->job))
		return run_if(has_folders);
	leave_undone(cleanup, "its folders stay until the actions before cleanup have worked");
	return NOT_YET;
}

/*
 * With `private {}` a job has a /tmp, a /dev/shm and an IPC namespace of its own. They go whatever
 * `scopes` says, since nobody can reach them once the job is over.
 */
static enum precondition job_has_private(struct cleanup *cleanup)
{
	return run_unless_action_waits(cleanup, setup_is_private(&cleanup->job->setup));
}

/* A job can ask with --keep-scratch that its scratch folders stay for a while. */
static enum precondition scratch_is_due(struct cleanup *cleanup)
{
	bool has_scratch = job_has_scratch(cleanup->job, SCRATCH_OF_JOB);
	int64_t kept_s = cleanup->job->keep_until_s - time(NULL);

	if (has_scratch && kept_s > 0) {
		leave_undone(cleanup, TEXT("scratch is kept for %s", DURATION_TEXT(kept_s * 1000)));
		return NOT_YET;
	}
	return run_unless_action_waits(
		cleanup, has_scratch && run_has_scope(cleanup->run, CONFIG_SCOPE_JOB));
}

/* Where only some of them have a max_keep, the others do not wait. */
static enum precondition job_has_unkept(struct cleanup *cleanup)
{
	return run_unless_action_waits(cleanup,
				       job_has_scratch(cleanup->job, SCRATCH_UNKEPT) &&
					       run_has_scope(cleanup->run, CONFIG_SCOPE_JOB));
}

/* An action that is run late may reset the job's GPUs, which another job may have by now. */
static enum precondition gpus_are_not_in_use(struct cleanup *cleanup)
{
	uint32_t user = actions_find_gpu_user(cleanup->run);

	if (user)
		leave_undone(cleanup, TEXT("job %" PRIu32 " now has one of its GPUs", user));
	return user ? NOT_YET : RUN_NOW;
}

static enum precondition node_has_gpu_section(struct cleanup *cleanup)
{
	const struct config_check *section = gpus_find_section(cleanup->run->config);

	cleanup->only_warn = section && section->on_failure == CONFIG_FAILURE_WARN;
	return run_if(section && run_has_scope(cleanup->run, CONFIG_SCOPE_JOB));
}

static enum precondition user_is_not_exempt(struct cleanup *cleanup)
{
	return run_if(cleanup->account.exemption == NOT_EXEMPT);
}

static enum precondition user_may_have_processes(struct cleanup *cleanup)
{
	const struct uid_set *uids = &cleanup->account.uids;

	if (!cleanup->run->config->processes.enabled ||
	    (!proc_user_has_any(uids->uid) && uids->range_count == 0))
		return NOTHING_TO_DO;
	return user_is_not_exempt(cleanup);
}

static enum precondition user_has_folders(struct cleanup *cleanup)
{
	return job_files_user_has_any(cleanup->run, cleanup->job) ? user_is_not_exempt(cleanup)
								  : NOTHING_TO_DO;
}

static enum precondition user_may_have_ipc(struct cleanup *cleanup)
{
	if (!cleanup->run->config->ipc.enabled || ipc_node_is_empty())
		return NOTHING_TO_DO;
	return user_is_not_exempt(cleanup);
}

/*
 * The actions after a user must run once. But each of their jobs that end together may find them
 * absent, and a sweep that fails is tried again and again. In those cases the actions run only if
 * the flag that the user's Prolog set is still there.
 */
static enum precondition user_actions_are_due(struct cleanup *cleanup)
{
	const struct run *run = cleanup->run;
	bool step_failed = cleanup->why[0];
	bool needs_flag = run_is_hook(run) ? !run->prolog_missed : step_failed;

	return run_if(!needs_flag || flag_is_set(FLAG_USER(cleanup->job->uid)));
}

static bool wants_caches_dropped(const struct run *run)
{
	return run_has_scope(run, CONFIG_SCOPE_IDLE) && run->config->idle.drop_caches;
}

static enum precondition drop_caches_is_set(struct cleanup *cleanup)
{
	return run_if(wants_caches_dropped(cleanup->run));
}

/*
 * The work of the steps. Each function runs in a worker process, and returns 0 or -errno.
 *
 * To kill is to send SIGTERM and SIGCONT, wait for up to `grace`, and then send SIGKILL. Frozen
 * processes are thawed, and if new ones keep appearing all get SIGSTOP first. A process that is
 * still there `kill_wait` after the SIGKILL is a survivor, and drains the node.
 */

static int kill_job_processes(const struct cleanup *cleanup, struct sweep *sweep)
{
	return processes_kill_job(sweep, &cleanup->cgroup, cleanup->waits);
}

static int remove_private(const struct cleanup *cleanup, struct sweep *sweep)
{
	return job_files_remove_private(cleanup->run, sweep, cleanup->job);
}

static int remove_scratch(const struct cleanup *cleanup, struct sweep *sweep)
{
	return job_files_remove_scratch(cleanup->run, sweep, cleanup->job, SCRATCH_OF_JOB);
}

static int remove_unkept(const struct cleanup *cleanup, struct sweep *sweep)
{
	return job_files_remove_scratch(cleanup->run, sweep, cleanup->job, SCRATCH_UNKEPT);
}

/* This comes after the actions, which may stop a daemon that they had started for the job. */
static int free_gpus(const struct cleanup *cleanup, struct sweep *sweep)
{
	return gpus_clean_up(cleanup->run, sweep, cleanup->job, cleanup->waits);
}

static int kill_user_processes(const struct cleanup *cleanup, struct sweep *sweep)
{
	return processes_kill_user(sweep, cleanup->run->config, &cleanup->account.uids,
				   &cleanup->absence->jobs, cleanup->waits);
}

static int remove_user_ipc(const struct cleanup *cleanup, struct sweep *sweep)
{
	return ipc_remove_of_user(sweep, &cleanup->account.uids);
}

/* Those that Prologs have made for them, by `scratch` sections with `per = user`. */
static int remove_user_folders(const struct cleanup *cleanup, struct sweep *sweep)
{
	return job_files_remove_of_user(cleanup->run, sweep, cleanup->job);
}

static bool others_have_jobs(const struct cleanup *cleanup)
{
	const struct job_list *jobs = &cleanup->absence->jobs;
	char why[TEXT_MAX];

	/* The node takes new jobs while a sweep goes on in the background. */
	if (cleanup->run->caller == RUN_SEARCH || cleanup->run->caller == RUN_AGE)
		return true;
	return rules_judge_presence(jobs->items, jobs->count,
				    (struct subject){ .kind = SUBJECT_ANYONE }, why) != ABSENT;
}

/*
 * In the folders that the configuration sweeps: /tmp, /var/tmp and /dev/shm by default. The node
 * does not wait for a search of other users' large folders. That is owed, and done by a RUN_SEARCH,
 * which is the user scope with this step alone.
 */
static int remove_user_files(const struct cleanup *cleanup, struct sweep *sweep)
{
	enum run_caller caller = cleanup->run->caller;
	struct file_rule rule = { FILES_BY_OWNER, .uids = &cleanup->account.uids,
				  .in_a_hurry = caller != RUN_SEARCH && caller != RUN_CLEAN,
				  .processes_are_gone = cleanup->run->config->processes.enabled &&
							!cleanup->why[0],
				  .others_have_jobs = others_have_jobs(cleanup) };

	return files_sweep(cleanup->run, sweep, &rule, cleanup->job);
}

/* In those of the same folders that have a max_age. */
static int remove_old_files(const struct cleanup *cleanup, struct sweep *sweep)
{
	struct uid_set user = { .uid = cleanup->job->uid };
	struct file_rule rule = { FILES_BY_AGE, .uids = &user,
				  .others_have_jobs = others_have_jobs(cleanup),
				  .now_s = time(NULL) };

	return files_sweep(cleanup->run, sweep, &rule, NULL);
}

static int drop_caches(const struct cleanup *cleanup, struct sweep *sweep)
{
	(void)cleanup;
	return destroy_page_cache(sweep->mode);
}

/*
 * The order of an Epilog. Processes go first, or they would make new files behind the sweep. If one
 * survives, the files go all the same, and the scope is done again once it has ended.
 */

#define SITE_ACTIONS NULL /* the `action` sections of the configuration, in place of a worker */

static const struct step {
	enum event_scope scope;
	const char *name;
	enum precondition (*precondition)(struct cleanup *cleanup);
	int (*work)(const struct cleanup *cleanup, struct sweep *sweep);
	enum {
		WARN,		    /* and count the step as done */
		RETRY,		    /* the step is owed */
		DRAIN_FOR_SURVIVOR, /* it is owed, and a survivor drains the node */
		DRAIN_FOR_ERROR,    /* it is owed, and drains unless the folder is only in use */
		DRAIN_FOR_EITHER,   /* for a survivor and for an error */
	} on_failure;
	enum epilog_step
		bit;	   /* in the job scope: how the job's record says that the step is left */
	const char *fault; /* the last part of the key of the fault that drains */
} steps[] = {
	{ SCOPE_JOB, "kill the job's processes", job_has_cgroup, kill_job_processes,
	  DRAIN_FOR_SURVIVOR, STEP_PROCESSES, "process" },
	{ SCOPE_JOB, "run the actions before cleanup", always, SITE_ACTIONS, RETRY,
	  STEP_BEFORE_CLEANUP, NULL },
	{ SCOPE_JOB, "remove the private folders", job_has_private, remove_private, DRAIN_FOR_ERROR,
	  STEP_PRIVATE, "private" },
	{ SCOPE_JOB, "remove the scratch folder", scratch_is_due, remove_scratch, DRAIN_FOR_ERROR,
	  STEP_SCRATCH, "scratch" },
	{ SCOPE_JOB, "remove the scratch folders that cannot be kept", job_has_unkept,
	  remove_unkept, DRAIN_FOR_ERROR, STEP_UNKEPT, "unkept" },
	{ SCOPE_JOB, "run the actions after a job", gpus_are_not_in_use, SITE_ACTIONS, RETRY,
	  STEP_ACTIONS, NULL },
	{ SCOPE_JOB, "free the job's GPUs", node_has_gpu_section, free_gpus, DRAIN_FOR_EITHER,
	  STEP_GPUS, "gpu" },

	{ SCOPE_USER, "kill the user's processes", user_may_have_processes, kill_user_processes,
	  DRAIN_FOR_SURVIVOR, 0, "process" },
	{ SCOPE_USER, "remove the user's IPC", user_may_have_ipc, remove_user_ipc, RETRY, 0, NULL },
	{ SCOPE_USER, "remove the user's own folders", user_has_folders, remove_user_folders, RETRY,
	  0, NULL },
	{ SCOPE_USER, "remove the user's files", user_is_not_exempt, remove_user_files, RETRY, 0,
	  NULL },
	{ SCOPE_USER, "run the actions after a user", user_actions_are_due, SITE_ACTIONS, RETRY, 0,
	  NULL },

	{ SCOPE_IDLE, "drop the caches", drop_caches_is_set, drop_caches, WARN, 0, NULL },
	{ SCOPE_IDLE, "run the idle actions", always, SITE_ACTIONS, RETRY, 0, NULL },

	{ SCOPE_AGE, "remove old files", user_is_not_exempt, remove_old_files, WARN, 0, NULL },
};

/* Running the steps. */

/* "job.812.scratch" or "user.2001.process". Returns KEY. */
static char *fault_key(char key[static TEXT_MAX], const struct step *step, const struct job *job)
{
	return text_printed(key, "%s.%" PRIu32 ".%s", event_scope_name(step->scope),
			    step->scope == SCOPE_JOB ? job->id : job->uid, step->fault);
}

static bool drains_for_survivor(const struct step *step)
{
	return step->on_failure == DRAIN_FOR_SURVIVOR || step->on_failure == DRAIN_FOR_EITHER;
}

static bool drains_for_error(const struct step *step)
{
	return step->on_failure == DRAIN_FOR_ERROR || step->on_failure == DRAIN_FOR_EITHER;
}

static void clear_fault(const struct cleanup *cleanup, const struct step *step)
{
	char key[TEXT_MAX];

	if (step->fault)
		run_clear_fault(cleanup->run, fault_key(key, step, cleanup->job));
	if (drains_for_survivor(step) && run_may_destroy(cleanup->run))
		worker_forget_survivor(key);
}

static struct kill_waits waits_within_deadline(const struct run *run)
{
	int64_t left_ms = MAX(deadline_left_ms(run->deadline) - WIND_UP_MS, 0);
	int64_t grace_ms = MIN(run->config->processes.grace_ms, left_ms);

	return (struct kill_waits){ grace_ms,
				    MIN(run->config->processes.kill_wait_ms, left_ms - grace_ms) };
}

/* Do the work of STEP in a worker, and then what the table says about a failure. */
static enum work_result run_worker(struct cleanup *cleanup, const struct step *step)
{
	struct run *run = cleanup->run;
	struct worker worker;
	char key[TEXT_MAX] = "";
	char why[TEXT_MAX];

	if (step->fault)
		(void)fault_key(key, step, cleanup->job);
	bool survived_before = drains_for_survivor(step) && fault_is_known(key);
	cleanup->waits = waits_within_deadline(run);
	if (survived_before)
		cleanup->waits.kill_wait_ms = MIN(cleanup->waits.kill_wait_ms, SECOND_LOOK_MS);

	if (worker_start(&worker, run))
		worker_exit(step->work(cleanup, &worker.sweep));
	enum work_result result = worker_wait(&worker, cleanup->absence);
	if (result == WORK_DONE)
		return result;

	/* The deadline may cut a wait short. The waits of all runs together must be long enough. */
	bool waited_enough = result == WORK_SURVIVORS &&
			     worker_add_up_waits(&worker, key, cleanup->waits.kill_wait_ms) >=
				     run->config->processes.kill_wait_ms / 2;

	(void)worker_explain(&worker, step->name, cleanup->job, why);
	if ((step->on_failure == WARN || cleanup->only_warn) && !work_was_stopped(result)) {
		event_add_problem(&run->event, "%s", why);
		return WORK_DONE;
	}
	leave_undone(cleanup, why);
	run->work_failed |= worker_would_fail_again(&worker);
	if (drains_for_error(step) && result == WORK_FAILED)
		run_set_fault(run, key, TEXT("job %" PRIu32 ": %s", cleanup->job->id, why));
	if (drains_for_survivor(step) && result == WORK_SURVIVORS) {
		/* A fault that is known keeps its text, which tells of the first, full wait. */
		run->faulted |= survived_before;
		if (!survived_before && waited_enough)
			run_set_fault(run, key, why);
	}
	return result;
}

/* An action that fails has a fault and an owed cleanup of its own. */
static enum work_result run_actions(struct cleanup *cleanup, const struct step *step)
{
	static const enum config_scope scopes[] = { [SCOPE_JOB] = CONFIG_SCOPE_JOB,
						    [SCOPE_USER] = CONFIG_SCOPE_USER,
						    [SCOPE_IDLE] = CONFIG_SCOPE_IDLE };
	const struct job *job = cleanup->job;

	enum work_result result =
		step->bit == STEP_BEFORE_CLEANUP
			? actions_run(cleanup->run, ACTION_BEFORE, CONFIG_SCOPE_CLEANUP, job)
			: actions_run(cleanup->run, ACTION_AFTER, scopes[step->scope], job);
	if (result != WORK_DONE)
		leave_undone(cleanup, TEXT("cannot %s: " WORK_OUT_OF_TIME_TEXT, step->name));
	else if (step->scope != SCOPE_JOB)
		run_clear_flag(cleanup->run,
			       step->scope == SCOPE_USER ? FLAG_USER(job->uid) : FLAG_BUSY);
	return result;
}

static enum work_result run_step(struct cleanup *cleanup, const struct step *step)
{
	cleanup->only_warn = false;

	enum precondition precondition = step->precondition(cleanup);
	enum work_result result = precondition == NOT_YET ? WORK_FAILED : WORK_DONE;

	if (precondition == RUN_NOW)
		result = step->work ? run_worker(cleanup, step) : run_actions(cleanup, step);
	if (result == WORK_DONE)
		clear_fault(cleanup, step);
	return result;
}

static bool is_part_of(const struct step *step, const struct run *run, enum event_scope scope)
{
	return run->caller == RUN_SEARCH ? step->work == remove_user_files : step->scope == scope;
}

/* A step that fails does not hold up the next. One that is stopped does: the user may be back. */
static void run_steps_while_absent(struct cleanup *cleanup, enum event_scope scope)
{
	for (const struct step *step = steps; step < steps + ARRAY_SIZE(steps); step++)
		if (is_part_of(step, cleanup->run, scope) &&
		    work_was_stopped(run_step(cleanup, step)))
			return;
}

/* The scopes. */

void epilog_job_scope(struct run *run, struct job *job, char why[static TEXT_MAX])
{
	struct cleanup cleanup = { .run = run, .job = job };

	for (const struct step *step = steps; step < steps + ARRAY_SIZE(steps); step++)
		if ((job->steps_left & step->bit) && run_step(&cleanup, step) == WORK_DONE)
			job->steps_left &= ~(unsigned int)step->bit;

	(void)text_copy(why, TEXT_MAX, cleanup.why);
	if (why[0]) {
		event_set_scope(&run->event, SCOPE_JOB, RESULT_OWED, why);
	} else if (run_has_scope(run, CONFIG_SCOPE_JOB)) {
		event_set_scope(&run->event, SCOPE_JOB, RESULT_DONE, "");
		run->cleaned = job;
	} else {
		event_set_scope(&run->event, SCOPE_JOB, RESULT_UNUSED, "not in scopes");
	}
}

/* Report how the user or idle scope has ended, and store or drop what is owed for it. */
static int end_scope(const struct cleanup *cleanup, enum event_scope scope,
		     enum event_result result, const char *why)
{
	enum owed_kind of_user = cleanup->run->caller == RUN_SEARCH ? OWED_SEARCH : OWED_USER;
	struct owed owed = { scope == SCOPE_USER ? of_user : OWED_IDLE, .job = *cleanup->job };

	event_set_scope(&cleanup->run->event, scope, result, why);
	if (result == RESULT_OWED)
		return run_store_owed(cleanup->run, &owed, why);
	run_drop_owed(cleanup->run, &owed);
	return 0;
}

/* A recorded job will come to this scope in its own Epilog. After anything else it is owed. */
static int put_off_scope(const struct cleanup *cleanup, enum event_scope scope,
			 enum presence presence)
{
	const char *why = cleanup->absence->why;

	if (presence != PRESENT_RECORDED)
		return end_scope(cleanup, scope, RESULT_OWED, why);
	if (!run_is_hook(cleanup->run))
		return end_scope(cleanup, scope, RESULT_SKIPPED, why);
	/* A hook finds that job without taking the lock, so it must leave what is stored alone. */
	event_set_scope(&cleanup->run->event, scope, RESULT_SKIPPED, why);
	return 0;
}

/* `tidynode clean` searches everywhere itself. */
static void update_owed_search(struct cleanup *cleanup)
{
	struct run *run = cleanup->run;
	const char *why = "other users' large folders are yet to be searched";
	struct owed search = { OWED_SEARCH, .job = *cleanup->job };

	if (run->caller == RUN_CLEAN && !cleanup->why[0])
		run_drop_owed(run, &search);
	else if (run->event.findings->tally.postponed && run_store_owed(run, &search, why) < 0)
		leave_undone(cleanup, why);
}

int epilog_user_scope(struct run *run, const struct job *job)
{
	auto_absence struct absence absence = ABSENCE_NONE;
	struct cleanup cleanup = { .run = run, .job = job, .absence = &absence };
	struct account *account = &cleanup.account;
	bool in_scopes = run_has_scope(run, CONFIG_SCOPE_USER);

	/* The actions after a user run for an exempt user too, and whatever `scopes` says. */
	if (!in_scopes)
		(void)text_printed(account->why, "not in scopes");
	if (!in_scopes || rules_uid_is_exempt(run->config, job->uid, account->why))
		account->exemption = EXEMPT;

	if (account->exemption != EXEMPT || actions_exist(run->config, CONFIG_SCOPE_USER)) {
		enum presence presence = presence_lock_if_absent(&absence, run, job);
		if (presence != ABSENT)
			return put_off_scope(&cleanup, SCOPE_USER, presence);

		struct deadline proof_expires = deadline_in(WORKER_LOOK_INTERVAL_MS);
		if (account->exemption != EXEMPT)
			exempt_look_up(run, job, account);
		if (account->exemption == EXEMPTION_UNKNOWN)
			return end_scope(&cleanup, SCOPE_USER, RESULT_OWED, account->why);
		/* The name service may have taken seconds, and a login waits for no lock. */
		if (deadline_passed(proof_expires) && presence_outside_slurm(&absence) != ABSENT)
			return end_scope(&cleanup, SCOPE_USER, RESULT_OWED, absence.why);

		run_steps_while_absent(&cleanup, SCOPE_USER);
		update_owed_search(&cleanup);
	}

	if (cleanup.why[0])
		return end_scope(&cleanup, SCOPE_USER, RESULT_OWED, cleanup.why);
	if (account->exemption == NOT_EXEMPT)
		return end_scope(&cleanup, SCOPE_USER, RESULT_DONE, account->why);

	for (const struct step *step = steps; step < steps + ARRAY_SIZE(steps); step++)
		if (step->scope == SCOPE_USER)
			clear_fault(&cleanup, step);
	return end_scope(&cleanup, SCOPE_USER, in_scopes ? RESULT_SKIPPED : RESULT_UNUSED,
			 account->why);
}

int epilog_idle_scope(struct run *run, const struct job *job)
{
	auto_absence struct absence absence = ABSENCE_NONE;
	struct cleanup cleanup = { .run = run, .job = job, .absence = &absence };

	if (!wants_caches_dropped(run) && !actions_exist(run->config, CONFIG_SCOPE_IDLE)) {
		/* There is nothing to prove, but the flag is kept right for actions added later. */
		if (run_is_hook(run) &&
		    !presence_is_recorded(run, (struct subject){ .kind = SUBJECT_ANYONE },
					  absence.why))
			run_clear_flag(run, FLAG_BUSY);
		return end_scope(&cleanup, SCOPE_IDLE, RESULT_UNUSED,
				 run_has_scope(run, CONFIG_SCOPE_IDLE) ? "nothing is configured"
								       : "not in scopes");
	}

	enum presence presence = presence_lock_if_absent(&absence, run, NULL);
	if (presence != ABSENT)
		return put_off_scope(&cleanup, SCOPE_IDLE, presence);
	/* Each Prolog sets this flag, and the idle scope's last step clears it. */
	if (run_is_hook(run) && !run->prolog_missed && !flag_is_set(FLAG_BUSY))
		return end_scope(&cleanup, SCOPE_IDLE, RESULT_UNUSED, "another Epilog has done it");

	run_steps_while_absent(&cleanup, SCOPE_IDLE);
	return end_scope(&cleanup, SCOPE_IDLE, cleanup.why[0] ? RESULT_OWED : RESULT_DONE,
			 cleanup.why);
}

/* This is for any owner of old files, whether or not they have ever run a job here. */
void epilog_age_scope(struct run *run, uid_t uid)
{
	auto_absence struct absence absence = ABSENCE_NONE;
	const struct job owner = { .uid = uid };
	struct cleanup cleanup = { .run = run, .job = &owner, .absence = &absence };

	/* The files of a subordinate id are those of a container, whose user may well be here. */
	if (proc_user_has_any(uid) || exempt_is_subordinate(uid))
		return;

	absence.ends_with_any_process = true;
	exempt_look_up(run, &owner, &cleanup.account);
	if (cleanup.account.exemption == NOT_EXEMPT &&
	    presence_lock_if_absent(&absence, run, &owner) == ABSENT)
		run_steps_while_absent(&cleanup, SCOPE_AGE);
}

/* The Epilog. */

void epilog_finish(struct run *run, struct owed *owed)
{
	struct job *job = &owed->job;
	char why[TEXT_MAX];

	epilog_job_scope(run, job, why);
	/* This comes first, so that of Epilogs that end together one finds all others past it. */
	records_set_state(run, job, JOB_ENDED);
	/* This one bit stands for the user and idle scopes, which keep their own records. */
	if (job->steps_left & STEP_OWNER) {
		int user_rc = epilog_user_scope(run, job);
		if (epilog_idle_scope(run, job) == 0 && user_rc == 0)
			job->steps_left &= ~(unsigned int)STEP_OWNER;
	}

	if (job->steps_left)
		(void)run_store_owed(run, owed,
				     why[0] ? why : "its owner's cleanup could not be recorded");
	else
		run_drop_owed(run, owed);
	records_drop_if_finished(run, job);
}

static void owe_everything(struct run *run, struct owed *owed, const char *why)
{
	for (enum event_scope scope = SCOPE_JOB; scope <= SCOPE_IDLE; scope++)
		event_set_scope(&run->event, scope, RESULT_OWED, why);
	records_set_state(run, &owed->job, JOB_ENDED);
	(void)run_store_owed(run, owed, why);
}

void epilog_run(struct run *run, struct job *job)
{
	auto_close int lock = lock_take(LOCK_JOB(job->id), LOCK_EXCLUSIVE, run->deadline);

	/* The job is over whether or not we got its lock, and other Epilogs must learn that. */
	if (!records_end_job(run, job)) {
		event_set_scope(&run->event, SCOPE_JOB, RESULT_SKIPPED,
				"the job has started again");
		return;
	}
	run->over = job;
	/* If the job had no Prolog, an idle check may still have its GPUs open. */
	(void)idle_checks_await(run);
	(void)job_files_name_scratch(run, job);

	struct owed owed = { .kind = OWED_JOB, .job = *job };
	struct owed stored = owed;
	if (!run->settings->config_valid) {
		owe_everything(run, &owed, "the configuration is invalid");
	} else if (lock < 0) {
		owe_everything(run, &owed, TEXT("cannot take the job's lock: %s", strerror(-lock)));
	} else {
		/*
		 * The cleanup must be on disk before it begins. The Prolog has stored it, unless
		 * none ran or the file is damaged; but only now is it known until when scratch is
		 * kept, and with which variables the actions run.
		 */
		if (run->prolog_missed || job->keep_until_s || owed_reload(&stored) < 0)
			(void)run_store_owed(run, &owed, "");
		else
			run_store_variables(run, &owed);
		epilog_finish(run, &owed);
	}
	if (lock >= 0)
		lock_remove(LOCK_JOB(job->id));
}
