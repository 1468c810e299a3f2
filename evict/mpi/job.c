#include "evict/mpi/job.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "evict/classad.h"
#include "evict/mpi/course.h"
#include "sys/child.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/units.h"

enum {
	CONFIG_QUERY_MS = 5000
};

/* No other launcher's variables count here: "getenv = True" may have brought any along. */
static int read_place(struct scheduler *scheduler)
{
	int64_t size = 0;
	int64_t rank = 0;

	if (number_parse(getenv("_CONDOR_NPROCS") ?: "", 1, GANG_SIZE_MAX, &size) == 0 &&
	    number_parse(getenv("_CONDOR_PROCNO") ?: "", 0, size - 1, &rank) == 0) {
		scheduler->size = (int)size;
		scheduler->rank = (int)rank;
		return 0;
	}
	if (getenv("_CONDOR_JOB_AD"))
		log_error(
			"this job is not in the parallel universe: put \"universe = parallel\" and "
			"\"machine_count = N\" in the submit file");
	else
		log_error("not started by HTCondor (no valid _CONDOR_PROCNO and _CONDOR_NPROCS): "
			  "submit this command with \"universe = parallel\", or use plain mpirun");
	return -EINVAL;
}

static int check_folder(const struct scheduler *scheduler)
{
	if (!scheduler->in_a_sandbox)
		return 0;

	log_error("the slots have no shared folder, as HTCondor started this one in its scratch "
		  "folder: submit from a shared file system with \"should_transfer_files = NO\"");
	return -EINVAL;
}

/*
 * When a parallel job is held, removed or vacated as a whole, each slot gets its host's
 * KILLING_TIMEOUT, whatever vacate time the ads promise. No eviction allows less.
 */
static int64_t killing_timeout_ms(const struct scheduler *scheduler)
{
	const char *bin = getenv("_CONDOR_BIN");
	char program[PATH_MAX];
	char *argv[] = { program, "-subsystem", "STARTD", "KILLING_TIMEOUT", NULL };
	char output[64];
	int64_t seconds = 0;

	if (!bin || text_format(program, sizeof(program), "%s/condor_config_val", bin) < 0 ||
	    child_run_program(argv, environ, deadline_in(CONFIG_QUERY_MS), output,
			      sizeof(output)) ||
	    number_parse(output, 1, INT_MAX, &seconds) < 0)
		return scheduler->allowed_ms;
	return seconds * 1000;
}

static int plan_timing(struct job *job, const struct evict_options *given)
{
	struct evict_options options = *given;

	if (options.before_limit_ms != NOT_GIVEN) {
		log_error("--before-limit: HTCondor does not tell a job when it must end");
		return -EINVAL;
	}
	job->allowed_ms = options.time_allowed_ms;
	if (job->allowed_ms == NOT_GIVEN)
		job->allowed_ms = killing_timeout_ms(&job->scheduler);
	options.time_allowed_ms = job->allowed_ms - MIN(COURSE_OVERHEAD_MS, job->allowed_ms / 2);
	int rc = timing_plan(&job->timing, &options, &job->scheduler);
	if (options.checkpoint_timeout_ms == NOT_GIVEN && job->timing.timeout_ms > 1000)
		job->timing.timeout_ms -= job->timing.timeout_ms % 1000;
	return rc;
}

/* The last part of the spool folder is "clusterC.procP.subproc0". */
static void name_logs(struct job *job)
{
	const char *spool = getenv("_CONDOR_REMOTE_SPOOL_DIR");

	(void)text_copy(job->log_prefix, sizeof(job->log_prefix),
			spool ? basename(spool) : job->scheduler.job);
}

int job_read(struct job *job, const struct request *request)
{
	scheduler_read(&job->scheduler);
	(void)gethostname(job->host, sizeof(job->host) - 1);
	name_logs(job);
	if (read_place(&job->scheduler) < 0 || check_folder(&job->scheduler) < 0)
		return -EINVAL;
	return plan_timing(job, &request->evict);
}

bool job_is_rerun(const char *on_exit_remove, int code)
{
	const char *rest =
		strcasestr(on_exit_remove, "ExitCode") ?: strcasestr(on_exit_remove, "ExitStatus");

	/* It either singles out CODE, or removes the job only on 0. */
	while (rest && *(rest += strcspn(rest, "0123456789"))) {
		char *end = NULL;
		long number = strtol(rest, &end, 10);

		if (number == code || number == 0)
			return true;
		rest = end;
	}
	return false;
}

static void warn_of_no_rerun(int code)
{
	auto_free char *ad = classad_load("_CONDOR_JOB_AD");
	char expression[1024] = "";

	if (!ad ||
	    classad_expression(ad, "OnExitRemove", expression, sizeof(expression)) == -ENAMETOOLONG)
		return;
	if (!job_is_rerun(expression, code))
		log_warning("an evicted job may leave the queue instead of being rerun: put "
			    "\"on_exit_remove = (ExitCode =!= %d)\" in the submit file",
			    code);
}

static void warn_of_few_cpus(int ranks)
{
	auto_free char *ad = classad_load("_CONDOR_MACHINE_AD");
	int64_t cpus = 0;

	if (classad_number(ad, "Cpus", &cpus) == 0 && cpus < ranks)
		log_warning("%d ranks share a slot of %d CPU(s): put \"request_cpus = %d\" in the "
			    "submit file",
			    ranks, (int)cpus, ranks);
}

void job_announce(const struct job *job, const struct request *request)
{
	log_info("after an eviction the ranks have %s to save; HTCondor allows %s",
		 DURATION_TEXT(job->timing.timeout_ms), DURATION_TEXT(job->allowed_ms));
	if (job->timing.timeout_ms >= job->allowed_ms)
		log_warning(
			"HTCondor may kill the job first, and then show it as running with no "
			"processes: shorten --checkpoint-timeout, or have KILLING_TIMEOUT raised");
	warn_of_no_rerun(request->evict.evicted_exit);
	warn_of_few_cpus(request->ranks_per_slot);
}
