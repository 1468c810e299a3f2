#include "evict/mpirun/allocation.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "evict/classad.h"
#include "sys/child.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/units.h"

enum {
	CONFIG_QUERY_MS = 5000
};

/* No other launcher's variables count here: "getenv = True" may have brought any along. */
static int read_slot_number(struct scheduler *scheduler)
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
		log_error(
			"not started by HTCondor (no valid _CONDOR_PROCNO and _CONDOR_NPROCS): "
			"submit this command with \"universe = parallel\", run it in a PBS job, or "
			"use plain mpirun");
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
		return scheduler->kill_wait_ms;
	return seconds * 1000;
}

static int read_cpus(void)
{
	auto_free char *ad = classad_load("_CONDOR_MACHINE_AD");
	int64_t cpus = 0;

	return classad_number(ad, "Cpus", &cpus) == 0 && cpus <= INT_MAX ? (int)cpus : 0;
}

int htcondor_find_slots(struct allocation *allocation, const struct evict_options *options)
{
	struct scheduler *scheduler = &allocation->scheduler;
	const char *spool = getenv("_CONDOR_REMOTE_SPOOL_DIR");

	if (read_slot_number(scheduler) < 0 || check_folder(scheduler) < 0)
		return -EINVAL;
	if (options->before_limit_ms != NOT_GIVEN) {
		log_error("--before-limit: HTCondor does not tell a job when it must end");
		return -EINVAL;
	}
	scheduler->kill_wait_ms = options->time_allowed_ms != NOT_GIVEN
					  ? options->time_allowed_ms
					  : killing_timeout_ms(scheduler);
	allocation->cpus = read_cpus();
	/* By default each slot has its own /dev/shm and /tmp, but can reach the others' scratch. */
	allocation->local_folder = getenv("_CONDOR_SCRATCH_DIR");
	/* The last part of the spool folder is "clusterC.procP.subproc0". */
	(void)text_copy(allocation->log_prefix, sizeof(allocation->log_prefix),
			spool ? basename(spool) : scheduler->job);
	return 0;
}

bool htcondor_reruns(const char *on_exit_remove, int code)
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
	if (!htcondor_reruns(expression, code))
		log_warning("an evicted job may leave the queue instead of being rerun: put "
			    "\"on_exit_remove = (ExitCode =!= %d)\" in the submit file",
			    code);
}

static void warn_of_few_cpus(int ranks, int cpus)
{
	if (cpus > 0 && cpus < ranks)
		log_warning("%d ranks share a slot of %d CPU(s): put \"request_cpus = %d\" in the "
			    "submit file",
			    ranks, cpus, ranks);
}

void htcondor_announce(const struct allocation *allocation, const struct evict_options *options,
		       int64_t timeout_ms)
{
	int64_t kill_wait_ms = allocation->scheduler.kill_wait_ms;

	log_info("after an eviction the ranks have %s to save; HTCondor allows %s",
		 DURATION_TEXT(timeout_ms), DURATION_TEXT(kill_wait_ms));
	if (timeout_ms >= kill_wait_ms)
		log_warning(
			"HTCondor may kill the job first, and then show it as running with no "
			"processes: shorten --checkpoint-timeout, or have KILLING_TIMEOUT raised");
	warn_of_no_rerun(options->evicted_exit);
	warn_of_few_cpus(options->ranks_per_slot, allocation->cpus);
}
