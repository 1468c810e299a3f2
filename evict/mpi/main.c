/*
 * tidynode-mpirun. One file has three roles, told by the name that it is started under:
 *
 *	wrapper, in every slot ---- slot 0 only: mpirun ---- an agent for each slot
 *	   |                                                    |
 *	   +-- MPI daemon  <----- notes in the shared folder ---+
 *	          |
 *	          +-- a supervisor for each rank ---- the user's program
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "evict/mpi/closing.h"
#include "evict/mpi/copy.h"
#include "evict/mpi/handover.h"
#include "evict/mpi/prepare.h"
#include "sys/child.h"
#include "sys/log.h"

static int copy_job_logs(void *job)
{
	return copy_logs(((const struct job *)job)->log_prefix);
}

/* Large logs must not make an evicted job overstay. */
static void keep_logs(struct slot *slot)
{
	struct deadline deadline = DEADLINE_NEVER;

	if (slot->course.evicted_ms != 0)
		deadline.at_ms = slot->course.evicted_ms + slot->job.allowed_ms * 19 / 20;

	int rc = child_call(copy_job_logs, &slot->job, deadline);
	if (rc < 0)
		log_warning("cannot keep all the logs: %s", strerror(-rc));
}

static int run_wrapper(struct slot *slot)
{
	(void)slot_block_signals(&slot->request);
	int code = prepare_slot(slot);
	if (code != 0)
		return code;

	int rc = slot_run(slot);
	slot_end(slot);
	if (rc < 0)
		log_error("cannot join the other slots: %s", strerror(-rc));
	code = rc < 0 ? EXIT_CANNOT_START : closing_report(slot);
	prepare_undo(slot);
	slot_leave(slot);

	trace_verbose("exiting with code %d", code);
	if (slot->request.keep_logs && slot->course.first_slot)
		keep_logs(slot);
	return code;
}

static int wrapper_main(int argc, char **argv)
{
	struct slot slot = { 0 };
	int code = EXIT_SUCCESS;

	if (request_parse(&slot.request, argc, argv) < 0)
		code = EXIT_CANNOT_START;
	else if (slot.request.kind == REQUEST_HELP)
		request_print_help();
	else if (slot.request.kind == REQUEST_VERSION)
		(void)puts("tidynode-mpirun " TIDYNODE_VERSION);
	else
		code = run_wrapper(&slot);
	request_free(&slot.request);
	return code;
}

int main(int argc, char **argv)
{
	log_setup("tidynode-mpirun", LOG_TO_STDERR, LOG_LEVEL_INFO);
	if (strcmp(program_invocation_short_name, SCRATCH_AGENT) == 0)
		return handover_agent_main(argc, argv);
	if (strcmp(program_invocation_short_name, SCRATCH_RANK) == 0)
		return rank_main();
	return wrapper_main(argc, argv);
}
