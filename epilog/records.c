#include "epilog/records.h"

#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "cleanup/presence.h"
#include "state/ledger.h"
#include "state/lock.h"
#include "state/requeue.h"
#include "sys/scope.h"
#include "sys/units.h"

void records_set_state(struct run *run, struct job *job, enum job_state state)
{
	if (job->state == JOB_LIVE)
		job->ended_ms = proc_uptime_ms();
	job->state = state;
	job->keep_until_s = job_kept_until_s(job);

	/* On a full /run, having no record is nearer the truth than having a live one. */
	int rc = ledger_put(job);
	if (rc < 0) {
		(void)ledger_remove(job);
		event_add_problem(&run->event, "cannot write the ledger in %s: %s", STATE_RUNTIME,
				  strerror(-rc));
	}
}

static void take_if_newest(struct job *newest, uid_t uid, const struct job *candidate)
{
	if (candidate->uid == uid && (!newest->id || candidate->generation >= newest->generation))
		*newest = *candidate;
}

/*
 * Mark the live records of JOB as ending, and put the newest into NEWEST. Any other is of a run
 * whose Epilog never came. Returns false if the job has started again.
 */
static bool end_live_records(struct run *run, const struct job *job, struct job *newest)
{
	auto_ledger struct ledger ledger = { 0 };
	struct job record;

	(void)ledger_list(&ledger, job->id);
	for (size_t i = 0; i < ledger.count; i++) {
		if (!ledger_read(&ledger.names[i], &record))
			continue;
		if (record.damaged) {
			(void)ledger_remove(&record);
		} else if (record.state == JOB_LIVE) {
			if (!run_is_hook(run) && record.generation > job->generation)
				return false;
			records_set_state(run, &record, JOB_ENDING);
			take_if_newest(newest, job->uid, &record);
		}
	}
	return true;
}

/* No Prolog ran, or this is a second Epilog, which must learn that scratch is kept. */
static void end_unrecorded_job(struct run *run, struct job *job)
{
	auto_strings struct strings names = { 0 };
	struct job newest = { 0 };
	struct owed owed;

	run->prolog_missed = true;
	(void)flag_clear(FLAG_MATCHED);
	(void)owed_list_of_job(job->id, &names);
	for (size_t i = 0; i < names.count; i++)
		if (owed_read(names.items[i], &owed) == 0)
			take_if_newest(&newest, job->uid, &owed.job);
	if (newest.id)
		*job = newest;

	(void)ledger_add_owner(job);
	job->state = JOB_LIVE;
	job->steps_left = STEP_ALL;
	records_set_state(run, job, JOB_ENDING);
}

/* RESTARTS is Slurm's count now. With RequeueExit, Slurm raises it only after the Epilog. */
static bool may_come_back(const struct run *run, const struct job *job, int64_t restarts)
{
	const struct slurmconf *conf = &run->settings->slurmconf;
	int64_t status = 0;

	(void)number_parse(getenv("SLURM_JOB_EXIT_CODE") ?: "", 0, INT_MAX, &status);
	return restarts > (run->prolog_missed ? 0 : job->restarts) ||
	       slurmconf_has_exit_code(conf, "RequeueExit", WEXITSTATUS(status)) ||
	       slurmconf_has_exit_code(conf, "RequeueExitHold", WEXITSTATUS(status));
}

/* See state/requeue.h. */
static void note_if_requeued(struct run *run, const struct job *job, int64_t restarts)
{
	const struct config *config = run->config;

	if (!run_is_enforcing(run) || !config_has_job_folders(config) ||
	    !may_come_back(run, job, restarts) || !settings_plugin_is_loaded(run->settings))
		return;

	int rc = requeue_note_put(job->id, MAX(restarts, job->restarts + 1));
	if (rc < 0)
		event_add_problem(&run->event, "cannot write to %s: %s", STATE_RUNTIME,
				  strerror(-rc));
}

bool records_end_job(struct run *run, struct job *job)
{
	int64_t restarts = job->restarts;
	uint64_t gpus = job->gpus;
	struct job newest = { 0 };

	if (!end_live_records(run, job, &newest))
		return false;
	if (newest.id)
		*job = newest;
	else
		end_unrecorded_job(run, job);
	/* Slurm's word comes first, but 26.05 names no GPUs after a restart of the controller. */
	if (run_is_hook(run) && (gpus || job->gpus == JOB_GPUS_UNKNOWN))
		job->gpus = gpus;
	job->steps_left |= job->gpus ? STEP_GPUS : 0;
	note_if_requeued(run, job, restarts);
	return true;
}

/* While a process or step daemon of the job remains, only its record says that it is not live. */
void records_drop_if_finished(const struct run *run, const struct job *job)
{
	if (!(job->steps_left & STEP_PROCESSES) && run_may_destroy(run) &&
	    !slurmconf_has_flag(&run->settings->slurmconf, "PrologFlags", "RunInJob"))
		(void)ledger_remove(job);
}

static bool anything_remains(const struct job_list *jobs, uint32_t id)
{
	const struct job_status *status = job_list_find(jobs, id, "");

	return jobs->error[0] || !status || status->in_cgroup || rules_job_is_supervised(status);
}

void records_drop_ended(struct run *run)
{
	auto_ledger struct ledger ledger = { 0 };
	auto_job_list struct job_list jobs = { 0 };
	bool listed = false;
	struct job job;

	(void)ledger_list(&ledger, LEDGER_ANY_JOB);
	for (size_t i = 0; i < ledger.count; i++) {
		if (ledger.names[i].state == JOB_LIVE || !ledger_read(&ledger.names[i], &job))
			continue;
		auto_close int lock = lock_take(LOCK_JOB(job.id), LOCK_EXCLUSIVE, deadline_in(0));
		if (lock < 0)
			continue;

		listed = listed || presence_list_jobs(run, SEARCH_LOCAL, &jobs) == 0;
		if (!anything_remains(&jobs, job.id))
			(void)ledger_remove(&job);
		else if (job.state ==
			 JOB_ENDING) /* its Epilog died, and nobody should wait for it */
			records_set_state(run, &job, JOB_ENDED);
		lock_remove(LOCK_JOB(job.id));
	}
}

static void end_lost_job(struct run *run, const struct job *record)
{
	struct owed owed = { .kind = OWED_JOB, .job = *record };
	struct job still;

	/* A hook that holds the lock is seeing to the job, or has just done so. */
	auto_close int lock = lock_take(LOCK_JOB(record->id), LOCK_EXCLUSIVE, deadline_in(0));
	if (lock < 0)
		return;
	if (record->damaged) {
		(void)ledger_remove(record);
	} else if (ledger_find_live(record->id, &still) == 0 &&
		   still.generation == record->generation) {
		(void)run_store_owed(run, &owed, "its Epilog never ran");
		records_set_state(run, &owed.job, JOB_ENDED);
	}
	lock_remove(LOCK_JOB(record->id));
}

static bool any_may_be_lost(const struct job_list *jobs)
{
	for (size_t i = 0; i < jobs->count; i++)
		if (rules_job_may_be_lost(&jobs->items[i]))
			return true;
	return false;
}

unsigned int records_end_lost(struct run *run, enum records_mode mode)
{
	auto_job_list struct job_list here = { 0 };
	auto_job_list struct job_list answer = { 0 };
	auto_ledger struct ledger ledger = { 0 };
	unsigned int lost = 0;
	struct job job;

	/* This comes first, since a run that is recorded after we ask is not in the answer either.
	 */
	(void)ledger_list(&ledger, LEDGER_ANY_JOB);
	if (presence_list_jobs(run, SEARCH_THOROUGH, &here) < 0 || !any_may_be_lost(&here))
		return 0;
	if (presence_list_jobs(run, SEARCH_CONTROLLER, &answer) < 0) {
		event_add_problem(&run->event, "cannot ask about jobs that have no step daemon: %s",
				  answer.error);
		return 0;
	}

	for (size_t i = 0; i < ledger.count; i++) {
		const struct ledger_name *name = &ledger.names[i];

		if (name->state != JOB_LIVE ||
		    !rules_job_is_lost(job_list_find(&here, name->id, ""),
				       job_list_find(&answer, name->id, "")) ||
		    !ledger_read(name, &job))
			continue;
		lost++;
		if (mode == RECORDS_FIX)
			end_lost_job(run, &job);
	}
	return lost;
}
