#include "evict/job.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "evict/attempts.h"
#include "evict/supervisor.h"
#include "sys/log.h"
#include "sys/units.h"

enum {
	LINE_BYTES = 2048,
	EXIT_CANNOT_RUN = 126,
};

struct job {
	struct evict_options options;
	struct scheduler scheduler;
	char scheduler_name[JOB_NAME_MAX]; /* whatever --job says */
	struct outer outer;
	bool nested;
	char outer_lock_dir[PATH_MAX];
	struct gang_config gang;
	struct attempts attempts;
};

static void identify(struct job *job, const struct job_options *options)
{
	struct scheduler *scheduler = &job->scheduler;

	scheduler_read(scheduler);
	memcpy(job->scheduler_name, scheduler->job, sizeof(job->scheduler_name));
	if (options->name)
		scheduler_name(scheduler->job, sizeof(scheduler->job), options->name);
	if (options->rank != NOT_GIVEN)
		scheduler->rank = options->rank;
	if (options->size != NOT_GIVEN)
		scheduler->size = options->size;
}

/* For tasks that do not get the script's environment. */
static bool find_batch_gang(struct job *job)
{
	struct scheduler batch = job->scheduler;
	struct gang_config config;

	(void)text_copy(batch.step, sizeof(batch.step), "batch");
	if (strcmp(job->scheduler.step, batch.step) == 0 ||
	    gang_configure(&config, &job->options, &batch) < 0 || access(config.folder, F_OK) < 0)
		return false;
	memcpy(job->outer.folder, config.folder, sizeof(job->outer.folder));
	return true;
}

static void find_outer(struct job *job, const struct job_options *options)
{
	job->nested = outer_find(&job->outer, job->scheduler_name) ||
		      (options->outer_batch && find_batch_gang(job));

	/*
	 * One that cannot be signalled is told through a gang, which may as well lie beside its
	 * own.
	 */
	if (job->nested && job->outer.pid == 0 && job->outer.folder[0] && !job->options.lock_dir) {
		memcpy(job->outer_lock_dir, job->outer.folder, sizeof(job->outer_lock_dir));
		*basename(job->outer_lock_dir) = '\0';
		job->options.lock_dir = job->outer_lock_dir;
	}
}

static int check_place(const struct scheduler *scheduler)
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

static int plan_gang(struct job *job)
{
	struct gang_config *gang = &job->gang;
	if (check_place(&job->scheduler) < 0)
		return -EINVAL;

	int rc = gang_configure(gang, &job->options, &job->scheduler);
	/* Inside a supervisor of the same step, the name is taken. */
	if (rc == 0 && job->nested &&
	    strcmp(basename(gang->folder), basename(job->outer.folder)) == 0)
		rc = text_append(gang->folder, sizeof(gang->folder), ".inner");
	if (rc < 0) {
		log_error("--lock-dir: %s", strerror(-rc));
		return rc;
	}
	if (job->nested && job->outer.pid == 0 && job->outer.folder[0])
		gang->outer_folder = job->outer.folder;
	gang->ends_job = job->scheduler.under_stepd && strcmp(job->scheduler.step, "batch") == 0;
	return 0;
}

static void warn_if_out_of_reach(const struct job *job)
{
	const struct scheduler *scheduler = &job->scheduler;

	if (scheduler->kind == SCHEDULER_SLURM && !scheduler->under_stepd && !job->nested &&
	    scheduler->rank <= 0)
		log_warning("Slurm's SIGTERM goes to the script and will not reach this process; "
			    "write 'exec tidynode-evict ...' or 'srun tidynode-evict ...' instead");
}

static int prepare_environment(const struct job *job)
{
	char count[UNITS_TEXT_MAX];

	(void)text_format(count, sizeof(count), "%d", job->attempts.restarts);
	if (setenv("TIDYNODE_RESTART_COUNT", count, !job->nested) < 0)
		return -errno;
	return outer_announce(job->scheduler_name, job->options.signal, job->gang.folder);
}

/* Returns the exit code after an eviction, and adds the reason for an unusual one to LINE. */
static int choose_exit(const struct job *job, const struct outcome *outcome, char *line)
{
	const struct gang_failure *failure = &outcome->gang.failure;
	enum save_result save = outcome_job_save(outcome);

	if (failure->wait_status != 0) {
		(void)text_append(line, LINE_BYTES, "; not to be rerun, as rank %d on %s %s first",
				  failure->rank, ESCAPED(failure->host),
				  WAIT_STATUS_TEXT(failure->wait_status));
		return wait_status_code(failure->wait_status);
	}
	if (save == SAVE_FINISHED) {
		(void)text_append(line, LINE_BYTES, "; the work is finished");
		return EXIT_SUCCESS;
	}
	/* The outer supervisor counts the attempts. This code is how it learns of a bad one. */
	if (job->nested)
		return save == SAVE_CONFIRMED ? job->options.evicted_exit : EXIT_UNSAVED;
	if (!attempts_exhausted(&job->attempts, save))
		return job->options.evicted_exit;
	(void)text_append(line, LINE_BYTES,
			  "; giving up after %d attempts in a row with no confirmed save "
			  "(--max-restarts)",
			  job->attempts.unsaved + 1);
	return EXIT_UNSAVED;
}

static int conclude(struct job *job, const struct outcome *outcome)
{
	bool evicted = outcome->eviction.reason != EVICTION_NONE;
	bool goes_on = evicted && outcome->gang.failure.wait_status == 0;
	char line[LINE_BYTES];

	if (!job->nested && (job->gang.rank == 0 || outcome->gang.leading))
		attempts_write(&job->attempts, goes_on ? outcome_job_save(outcome) : SAVE_NONE);
	if (!evicted)
		return outcome->wait_status;

	(void)outcome_describe(line, sizeof(line), outcome, &job->options);
	int code = choose_exit(job, outcome, line);
	log_info("%s; exit %d", line, code);
	return W_EXITCODE(code, 0);
}

int job_supervise(const struct job_options *options, char *const argv[])
{
	struct job job = { .options = options->evict };
	struct supervision supervision = { .options = &job.options, .argv = argv };
	struct outcome outcome = { 0 };

	/* An eviction that comes while the files are being read has to wait for the supervisor. */
	sigset_t evictions = job.options.on;
	sigset_t mask;
	(void)sigaddset(&evictions, job.options.signal);
	(void)sigprocmask(SIG_BLOCK, &evictions, &mask);
	supervision.mask = &mask;

	identify(&job, options);
	find_outer(&job, options);
	if (timing_plan(&supervision.timing, &job.options, &job.scheduler) < 0 ||
	    (job.options.lock_dir && plan_gang(&job) < 0))
		return W_EXITCODE(EXIT_USAGE, 0);
	supervision.rank = job.scheduler.rank;
	supervision.gang = job.options.lock_dir ? &job.gang : NULL;
	supervision.outer = job.nested ? &job.outer : NULL;

	warn_if_out_of_reach(&job);
	attempts_read(&job.attempts, &job.options, &job.scheduler, argv);
	int rc = prepare_environment(&job);
	if (rc == 0)
		rc = supervise(&supervision, &outcome);
	if (rc < 0 || outcome.start_error != 0)
		log_error("cannot run %s: %s", ESCAPED(argv[0]),
			  strerror(rc < 0 ? -rc : outcome.start_error));
	return rc < 0 ? W_EXITCODE(EXIT_CANNOT_RUN, 0) : conclude(&job, &outcome);
}
