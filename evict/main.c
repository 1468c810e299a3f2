/*
 * tidynode-evict: work out which job and gang the command belongs to, supervise it, and tell the
 * user and the scheduler how it went.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "evict/attempts.h"
#include "evict/mpi_daemons.h"
#include "evict/rehearsal.h"
#include "evict/relay.h"
#include "evict/requeue.h"
#include "evict/status.h"
#include "evict/supervisor.h"
#include "sys/log.h"
#include "sys/prepend.h"
#include "sys/record.h"
#include "sys/units.h"

enum {
	LINE_BYTES = 4096
};

/* Where this supervisor stands in its job. */
struct job_context {
	struct evict_options *options;
	struct scheduler scheduler;	  /* with --job, --rank and --size applied */
	char scheduler_job[JOB_NAME_MAX]; /* the scheduler's name for the job, whatever --job says
					   */
	bool has_parent;
	struct parent_supervisor parent;
	char parent_lock_dir[PATH_MAX];
	struct gang_config gang;
	struct attempts attempts;
	const char *futile; /* why a rerun may well end as this attempt did, or NULL */
};

static void identify_job(struct job_context *job)
{
	struct evict_options *options = job->options;
	struct scheduler *scheduler = &job->scheduler;

	scheduler_read(scheduler);
	if (scheduler->kind == SCHEDULER_PBS) {
		scheduler_expect_pbs_signals(options);
		scheduler_ask_pbs(scheduler, options);
	}
	memcpy(job->scheduler_job, scheduler->job, sizeof(job->scheduler_job));
	if (options->job)
		scheduler_safe_name(scheduler->job, sizeof(scheduler->job), options->job);
	if (options->rank != NOT_GIVEN)
		scheduler->rank = options->rank;
	if (options->size != NOT_GIVEN)
		scheduler->size = options->size;
}

/* A task that does not inherit the script's environment finds the script's gang by its name. */
static bool find_batch_gang(struct job_context *job)
{
	struct scheduler batch = job->scheduler;
	struct gang_config config;

	(void)text_copy(batch.step, sizeof(batch.step), BATCH_STEP);
	if (strcmp(job->scheduler.step, BATCH_STEP) == 0 ||
	    gang_configure(&config, job->options, &batch) < 0 || access(config.folder, F_OK) < 0)
		return false;
	memcpy(job->parent.folder, config.folder, sizeof(job->parent.folder));
	return true;
}

/* A parent supervisor that is not an ancestor cannot be signalled, so it is told through its gang.
 */
static bool reaches_parent_by_gang(const struct job_context *job)
{
	return job->has_parent && job->parent.pid == 0 && job->parent.folder[0];
}

static void find_parent(struct job_context *job)
{
	job->has_parent = parent_supervisor_find(&job->parent, job->scheduler_job) ||
			  (job->options->outer_batch && find_batch_gang(job));

	/* That takes a gang of our own, which by default lies beside the parent's. */
	if (reaches_parent_by_gang(job) && !job->options->lock_dir) {
		memcpy(job->parent_lock_dir, job->parent.folder, sizeof(job->parent_lock_dir));
		*basename(job->parent_lock_dir) = '\0';
		job->options->lock_dir = job->parent_lock_dir;
	}
}

static int validate_membership(const struct scheduler *scheduler)
{
	if (!scheduler->job[0])
		log_error("--lock-dir: the job's name is not in the environment; give --job");
	else if ((scheduler->rank == NOT_GIVEN) != (scheduler->size == NOT_GIVEN))
		log_error("--rank and --size go together");
	else if (scheduler->size != NOT_GIVEN && scheduler->rank >= scheduler->size)
		log_error("there is no rank %d among %d members", scheduler->rank, scheduler->size);
	else if (scheduler->size > GANG_SIZE_MAX)
		log_error("a gang has at most %d members, not %d", GANG_SIZE_MAX, scheduler->size);
	else
		return 0;
	return -EINVAL;
}

static int plan_gang(struct job_context *job)
{
	struct gang_config *gang = &job->gang;
	if (validate_membership(&job->scheduler) < 0)
		return -EINVAL;

	int rc = gang_configure(gang, job->options, &job->scheduler);
	/* A parent supervisor in the same step already uses this name. */
	if (rc == 0 && job->has_parent &&
	    strcmp(basename(gang->folder), basename(job->parent.folder)) == 0)
		rc = text_append(gang->folder, sizeof(gang->folder), ".inner");
	if (rc < 0) {
		log_error("--lock-dir: %s", strerror(-rc));
		return rc;
	}
	if (reaches_parent_by_gang(job))
		gang->parent_folder = job->parent.folder;
	gang->ends_job = job->scheduler.under_stepd && strcmp(job->scheduler.step, BATCH_STEP) == 0;
	return 0;
}

static void warn_if_sigterm_cannot_arrive(const struct job_context *job)
{
	const struct scheduler *scheduler = &job->scheduler;

	if (scheduler->kind == SCHEDULER_SLURM && !scheduler->under_stepd && !job->has_parent &&
	    scheduler->rank <= 0)
		log_warning("Slurm's SIGTERM goes to the script and will not reach this process; "
			    "write 'exec tidynode-evict ...' or 'srun tidynode-evict ...' instead");
}

static int prepare_environment(const struct job_context *job)
{
	if (setenv("TIDYNODE_RESTART_COUNT", TEXT("%d", job->attempts.restarts), !job->has_parent) <
	    0)
		return -errno;
	if (job->scheduler.rank != NOT_GIVEN &&
	    setenv("TIDYNODE_RANK", TEXT("%d", job->scheduler.rank), 1) < 0)
		return -errno;
	return parent_supervisor_announce(job->scheduler_job, job->options->signal,
					  job->gang.folder);
}

/* The result for the whole job is the worst of this member's and the gang's. */
static enum checkpoint_result job_result(const struct supervisor_outcome *outcome)
{
	const struct gang_view *gang = &outcome->gang;

	if (gang->token == 0 || gang->alone)
		return outcome->result;
	return MAX(outcome->result, gang->settled ? gang->result : CHECKPOINT_TIMED_OUT);
}

/* A save does not keep a job going whose every attempt is cut short by a fault of its own. */
static enum checkpoint_result counted_result(const struct job_context *job,
					     const struct supervisor_outcome *outcome)
{
	enum checkpoint_result result = job_result(outcome);

	return job->futile && result == CHECKPOINT_CONFIRMED ? CHECKPOINT_FAILED : result;
}

static const char *find_futility(const struct job_context *job,
				 const struct supervisor_outcome *outcome)
{
	const struct scheduler *scheduler = &job->scheduler;
	const struct eviction *eviction = &outcome->eviction;

	if (eviction->reason == EVICTION_ABSENT)
		return "do all nodes share --lock-dir?";
	/* srun exits with its tasks' highest code, so a few are enough to ask the controller. */
	if (scheduler->under_stepd && scheduler->size > 1 &&
	    (scheduler->rank <= 1 || scheduler->rank == scheduler->size - 1) &&
	    eviction->signal == SIGTERM && eviction->sender == getppid() &&
	    outcome->gang.failure.wait_status == 0 && requeue_only_step_was_ended(scheduler))
		return "Slurm ended only this step, as it does when a task fails";
	return NULL;
}

static void describe_result(char *line, const struct supervisor_outcome *outcome)
{
	const struct eviction *loss = &outcome->gang.loss;

	supervisor_describe(line, LINE_BYTES, outcome);
	if (job_result(outcome) > MAX(outcome->result, CHECKPOINT_CONFIRMED))
		(void)text_append(line, LINE_BYTES, "; another rank's save %s",
				  checkpoint_result_name(job_result(outcome)));
	if (loss->reason != EVICTION_NONE && loss->reason != outcome->eviction.reason)
		(void)text_append(line, LINE_BYTES, "; there was %s", EVICTION_TEXT(loss));
	if (outcome->survivors > 0)
		(void)text_append(line, LINE_BYTES, "; %zu killed processes have yet to die",
				  outcome->survivors);
}

/* Returns the exit code after an eviction, and adds the reason for an unusual one to LINE. */
static int choose_exit_code(const struct job_context *job, const struct supervisor_outcome *outcome,
			    char *line)
{
	const struct gang_failure *failure = &outcome->gang.failure;
	enum checkpoint_result result = counted_result(job, outcome);

	if (failure->wait_status != 0) {
		(void)text_append(line, LINE_BYTES, "; not to be rerun, as rank %d on %s %s first",
				  failure->rank, ESCAPED(failure->host),
				  WAIT_STATUS_TEXT(failure->wait_status));
		return wait_status_code(failure->wait_status);
	}
	if (result == CHECKPOINT_FINISHED) {
		(void)text_append(line, LINE_BYTES, "; the work is finished");
		return EXIT_SUCCESS;
	}
	if (job->futile)
		(void)text_append(line, LINE_BYTES, "; this is not progress: %s", job->futile);
	/* The parent supervisor counts the attempts, and learns of a bad one from the exit code. */
	if (job->has_parent)
		return result == CHECKPOINT_CONFIRMED ? job->options->evicted_exit : EXIT_UNSAVED;
	if (!attempts_exhausted(&job->attempts, result))
		return job->options->evicted_exit;
	(void)text_append(line, LINE_BYTES,
			  "; giving up after %d attempts in a row with no confirmed save "
			  "(--max-restarts)",
			  job->attempts.unsaved + 1);
	return EXIT_UNSAVED;
}

/* Whether this supervisor counts and logs the attempts, and requeues. */
static bool speaks_for_job(const struct job_context *job, const struct supervisor_outcome *outcome)
{
	return !job->has_parent && (job->gang.rank == 0 || outcome->gang.leading);
}

static void count_attempt(struct job_context *job, const struct supervisor_outcome *outcome)
{
	bool may_be_rerun =
		outcome->eviction.reason != EVICTION_NONE && outcome->gang.failure.wait_status == 0;
	enum checkpoint_result result =
		may_be_rerun ? counted_result(job, outcome) : CHECKPOINT_NONE;
	struct attempts *attempts = &job->attempts;

	/* A lock folder that is not shared does not keep the count either, but the working one may.
	 */
	if (outcome->eviction.reason == EVICTION_ABSENT && attempts->restarts > 0 &&
	    !attempts->has_file) {
		struct evict_options in_working_folder = *job->options;
		in_working_folder.lock_dir = NULL;
		attempts_read(attempts, &in_working_folder, &job->scheduler, job->options->command);
	}
	if (job->has_parent && outcome->progressed && !job->futile)
		attempts_report_progress(job->options, &job->scheduler);
	attempts->progressed = outcome->progressed ||
			       (result > CHECKPOINT_CONFIRMED && job->gang.size <= 1 &&
				!job->has_parent && attempts_progress_was_reported(attempts));
	attempts->progressed &= !job->futile;
	attempts->counts_restarts |=
		outcome->counts_restarts && job->scheduler.restarts == NOT_GIVEN;
	if (speaks_for_job(job, outcome))
		attempts_write(attempts, result);
}

/* Print the closing line, and see to the rerun. Returns the wait status to exit with. */
static int report_outcome(struct job_context *job, const struct supervisor_outcome *outcome)
{
	const struct evict_options *options = job->options;
	bool logs = speaks_for_job(job, outcome) && (options->lock_dir || job->scheduler.rank <= 0);
	const char *requeued = NULL;
	char line[LINE_BYTES];

	job->futile = find_futility(job, outcome);
	count_attempt(job, outcome);
	if (outcome->eviction.reason == EVICTION_NONE) {
		if (logs)
			attempts_log_exit(&job->attempts, options, &job->scheduler,
					  outcome->wait_status);
		return outcome->wait_status;
	}

	(void)text_format(line, sizeof(line), "evicted by %s; ", EVICTION_TEXT(&outcome->eviction));
	describe_result(line, outcome);
	int code = choose_exit_code(job, outcome, line);
	bool is_for_rerun = code == options->evicted_exit &&
			    job_result(outcome) != CHECKPOINT_FINISHED &&
			    outcome->gang.failure.wait_status == 0;

	if (outcome->cancelled)
		requeued = requeue_undo(&job->scheduler);
	else if (options->requeue && logs && is_for_rerun)
		requeued = requeue_job(&job->scheduler);
	if (requeued)
		(void)text_append(line, sizeof(line), "; %s", requeued);
	(void)text_append(line, sizeof(line), "; exit %d", code);
	log_info("%s", line);
	if (logs)
		attempts_log(&job->attempts, options, &job->scheduler, line);
	return W_EXITCODE(code, 0);
}

/* Returns the wait status to exit with. */
static int run_command(struct evict_options *options, struct child *relay)
{
	struct job_context job = { .options = options };
	struct supervisor_config config = { .options = options };
	struct supervisor_outcome outcome = { 0 };

	/* An eviction that comes while files are being read must wait until the supervisor runs. */
	sigset_t evictions = options->on;
	(void)sigaddset(&evictions, options->signal);
	(void)sigaddset(&evictions, SIGUSR1);
	(void)sigprocmask(SIG_BLOCK, &evictions, &config.mask);

	identify_job(&job);
	find_parent(&job);
	if (scheduler_plan_timing(&config.timing, options, &job.scheduler) < 0 ||
	    (options->lock_dir && plan_gang(&job) < 0))
		return W_EXITCODE(EXIT_BAD_OPTIONS, 0);
	config.program = options->command[0];
	config.rank = job.scheduler.rank;
	config.gang = options->lock_dir ? &job.gang : NULL;
	config.parent = job.parent.pid != 0 ? &job.parent : NULL;
	/* One task is enough, and thousands would swamp the controller. */
	config.slurm = job.scheduler.under_stepd && job.scheduler.rank <= 0 ? &job.scheduler : NULL;

	warn_if_sigterm_cannot_arrive(&job);
	attempts_read(&job.attempts, options, &job.scheduler, options->command);
	config.restarts = job.attempts.restarts;
	int rc = prepare_environment(&job);
	if (rc == 0 && strcmp(job.scheduler.step, PBSDSH_STEP) == 0 && !job.has_parent)
		rc = relay_start(relay);
	if (rc == 0)
		rc = mpi_daemons_supervise(options, &job.scheduler, config.timing.limit_timeout_ms);
	if (rc == 0)
		rc = supervise(&config, &outcome);
	if (rc < 0 || outcome.start_error != 0)
		log_error("cannot run %s: %s", ESCAPED(config.program),
			  strerror(rc < 0 ? -rc : outcome.start_error));
	return rc < 0 ? W_EXITCODE(EXIT_CANNOT_RUN, 0) : report_outcome(&job, &outcome);
}

int main(int argc, char *argv[])
{
	static struct evict_options options;

	int rc = prepend_arguments(&argc, &argv);
	if (rc < 0)
		log_error("cannot read %s: %s", PREPEND_VARIABLE, record_strerror(rc));
	if (rc < 0 || evict_options_parse(&options, PROGRAM_EVICT, argc, argv) < 0)
		return EXIT_BAD_OPTIONS;
	if (evict_options_print_info(&options, PROGRAM_EVICT))
		return EXIT_SUCCESS;
	if (!app_options_are_valid(&options))
		return EXIT_BAD_OPTIONS;
	if (options.check)
		return EXIT_SUCCESS;
	if (options.status_dir)
		return gangs_print(options.status_dir, options.job,
				   options.json ? GANGS_AS_JSON : GANGS_AS_TABLE);
	if (options.request_dir)
		return gangs_evict(options.request_dir, options.job);
	if (options.rehearse_ms != NOT_GIVEN)
		return rehearse(&options);

	struct child relay = { 0 };
	int wait_status = run_command(&options, &relay);
	relay_finish(&relay);
	command_exit_like(wait_status);
}
