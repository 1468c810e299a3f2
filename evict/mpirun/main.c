/*
 * tidynode-mpirun. One executable has three roles, chosen by the name that it is started under:
 *
 *	wrapper, in every slot ---- slot 0 only: mpirun ---- an agent for each host
 *	   |                                                    |
 *	   +-- one slot of a host: MPI daemon  <--- messages in the shared folder
 *	   |                          |
 *	   |                          +-- a stub for each rank of the host
 *	   |                                 |
 *	   +-- a supervisor for each rank  <-+ a socket in the slot's session folder
 *	          |
 *	          +-- the user's program
 *
 * This file prepares the wrapper's slot, runs it, and reports how the job ended.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "evict/app.h"
#include "evict/mpirun/layout.h"
#include "evict/mpirun/slot.h"
#include "evict/mpirun/stub.h"
#include "evict/mpirun/trace.h"
#include "sys/child.h"
#include "sys/log.h"
#include "sys/signals.h"
#include "sys/units.h"

enum {
	EXIT_NOT_EXECUTABLE = 127 /* as condor_mpirun has always had it */
};

static int refuse(int error, const char *what, const char *name)
{
	log_error("cannot %s %s: %s", what, ESCAPED(name), strerror(-error));
	return EXIT_CANNOT_RUN;
}

static int count_ranks(struct slot *slot)
{
	if (slot->options.ranks_per_slot == NOT_GIVEN)
		slot->options.ranks_per_slot = slot->allocation.cpus;
	if (slot->options.ranks_per_slot > 0)
		return 0;

	log_error("--ranks-per-slot auto: the scheduler does not say how many CPUs this slot has; "
		  "give a number");
	return EXIT_CANNOT_RUN;
}

static int find_executable(struct slot *slot)
{
	const char *name = slot->options.command[0];

	int rc = executable_find(&slot->executable, name, slot->allocation.scheduler.job);
	if (rc == -ENOEXEC) {
		log_error("%s is not an executable file", ESCAPED(name));
		return EXIT_NOT_EXECUTABLE;
	}
	return rc < 0 ? refuse(rc, "find the executable", name) : 0;
}

static int find_mpi(struct slot *slot)
{
	const char *named = getenv("CONDOR_MPI_PATH");

	int rc = installation_find(&slot->mpi, named);
	if (rc < 0) {
		log_error(
			"cannot find mpirun in %s: %s; set CONDOR_MPI_PATH to the folder that holds "
			"bin/mpirun",
			named && *named ? ESCAPED(named) : "PATH", strerror(-rc));
		return EXIT_CANNOT_RUN;
	}
	rc = environment_add_installation(&slot->mpi);
	if (rc == 0)
		rc = environment_prepend("LD_LIBRARY_PATH", slot->options.libraries);
	return rc < 0 ? refuse(rc, "set the paths for", slot->mpi.prefix) : 0;
}

static int identify_mpi(struct installation *mpi)
{
	char version[8192] = "";

	installation_identify(mpi, version, sizeof(version));
	if (mpi->kind == MPI_UNKNOWN) {
		log_error("%s is not Open MPI 4 or later, nor MPICH; its --version says \"%s\"",
			  ESCAPED(mpi->mpirun), ESCAPED(text_trim(version)));
		return EXIT_CANNOT_RUN;
	}
	trace_verbose("%s is %s", ESCAPED(mpi->mpirun), installation_kind_name(mpi->kind));
	return 0;
}

/* *FD stays as it is without a PATH. */
static int open_output(int *fd, const char *path)
{
	if (path)
		*fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
	return *fd < 0 ? refuse(-errno, "append to", path) : 0;
}

static int prepare_mpirun(struct slot *slot)
{
	int code = identify_mpi(&slot->mpi);

	if (code == 0)
		code = open_output(&slot->stdout_fd, slot->options.stdout_path);
	if (code == 0)
		code = open_output(&slot->relay.to_fd, slot->options.stderr_path);
	return code;
}

static int prepare_folders(struct slot *slot)
{
	const struct evict_options *options = &slot->options;

	int rc = gang_configure(&slot->gang_config, options, &slot->allocation.scheduler);
	if (rc < 0)
		return refuse(rc, "name a folder in", options->lock_dir);
	attempts_read(&slot->attempts, options, &slot->allocation.scheduler, options->command);

	rc = session_dir_create(&slot->session, slot->allocation.local_folder);
	return rc < 0 ? refuse(rc, "make a folder in", "/dev/shm or /tmp") : 0;
}

static void copy_executable(const struct executable *executable)
{
	int rc = executable_make_copy(executable);

	if (rc < 0)
		log_warning("cannot copy %s: %s; do not rebuild it while the job runs",
			    ESCAPED(executable->path), strerror(-rc));
}

/*
 * The ranks get the kill wait, or --before-limit if that is longer, less what the slots need around
 * the checkpoint, in whole seconds.
 */
static int64_t plan_checkpoint_timeout_ms(const struct slot *slot)
{
	struct evict_options options = slot->options;
	int64_t kill_wait_ms =
		MAX(slot->allocation.scheduler.kill_wait_ms, options.before_limit_ms);
	struct eviction_timing timing;

	if (options.checkpoint_timeout_ms != NOT_GIVEN)
		return options.checkpoint_timeout_ms;
	options.before_limit_ms = NOT_GIVEN;
	options.time_allowed_ms = kill_wait_ms - MIN(SLOT_OVERHEAD_MS, kill_wait_ms / 2);
	(void)scheduler_plan_timing(&timing, &options, &slot->allocation.scheduler);
	return timing.timeout_ms > 1000 ? timing.timeout_ms / 1000 * 1000 : timing.timeout_ms;
}

static bool is_under_pbs(const struct slot *slot)
{
	return slot->allocation.scheduler.kind == SCHEDULER_PBS;
}

static int find_slots(struct slot *slot)
{
	scheduler_read(&slot->allocation.scheduler);
	return is_under_pbs(slot) ? pbs_find_slots(&slot->allocation, &slot->options)
				  : htcondor_find_slots(&slot->allocation, &slot->options);
}

static void announce(const struct slot *slot)
{
	if (is_under_pbs(slot))
		pbs_announce(&slot->allocation, slot->checkpoint_timeout_ms);
	else
		htcondor_announce(&slot->allocation, &slot->options, slot->checkpoint_timeout_ms);
}

/* --before-limit is an alarm in slot 0, whose signal evicts. */
static int set_limit_alarm(struct slot *slot)
{
	struct eviction_timing timing;

	if (slot->options.before_limit_ms == NOT_GIVEN || slot->allocation.scheduler.rank != 0)
		return 0;
	if (scheduler_plan_timing(&timing, &slot->options, &slot->allocation.scheduler) < 0)
		return -EINVAL;
	(void)sigaddset(&slot->options.on, SIGALRM);
	(void)slot_block_signals(&slot->options);
	(void)alarm((unsigned int)MAX(timing.limit_in_ms / 1000, 1));
	return 0;
}

/* Returns 0, and then remove_files() is due; or an exit code, after logging what is wrong. */
static int prepare_slot(struct slot *slot)
{
	const struct evict_options *options = &slot->options;

	slot->stdout_fd = STDOUT_FILENO;
	slot->relay =
		(struct stderr_relay){ .from_fd = -1, .to_fd = STDERR_FILENO, .aborting_rank = -1 };
	if (find_slots(slot) < 0 || set_limit_alarm(slot) < 0)
		return EXIT_CANNOT_RUN;
	slot->checkpoint_timeout_ms = plan_checkpoint_timeout_ms(slot);

	bool first_slot = slot->allocation.scheduler.rank == 0;
	enum trace_level level = options->verbose ? TRACE_VERBOSE : TRACE_NOTHING;
	trace_setup(options->debug ? TRACE_DEBUG : level, slot->allocation.scheduler.rank);
	trace_verbose("one of %d slots of job %s", slot->allocation.scheduler.size,
		      slot->allocation.scheduler.job);

	int rc = environment_complete();
	int code = rc < 0 ? refuse(rc, "set", "HOME and PATH") : find_executable(slot);
	if (code == 0)
		code = count_ranks(slot);
	if (code == 0)
		code = find_mpi(slot);
	if (code == 0 && first_slot)
		code = prepare_mpirun(slot);
	if (code == 0)
		code = prepare_folders(slot);
	if (code == 0 && first_slot) {
		announce(slot);
		copy_executable(&slot->executable);
	}
	return code;
}

static void remove_files(const struct slot *slot)
{
	if (slot->allocation.scheduler.rank == 0 || slot->state.ending == ENDING_SLOT_LOST)
		executable_remove_copy(&slot->executable);
	session_dir_remove(&slot->session);
}

/* Slot 0 reports for the whole job. If it is lost, the gang's new leader does. */
static bool reports_for_job(const struct slot *slot)
{
	const struct eviction *loss = slot_find_loss(&slot->gang.view);

	return slot->state.first_slot || (loss && loss->rank == 0 && slot->gang.view.leading);
}

static void log_abort(const struct slot *slot)
{
	const struct mailbox *mailbox = &slot->ranks.inputs.mailbox;
	int rank = slot->relay.aborting_rank;
	int number = layout_find_slot(mailbox, slot->allocation.scheduler.size, rank);
	char host[MESSAGE_TEXT_MAX];

	if (number >= 0 && message_fetch(mailbox, MESSAGE_HOST, number, host) == 0)
		log_error("rank %d on slot %d (%s) called MPI_Abort", rank, number, host);
	else
		log_error("rank %d called MPI_Abort", rank);
}

static void log_failure(const struct slot *slot, int wait_status)
{
	const struct mailbox *mailbox = &slot->ranks.inputs.mailbox;
	char text[MESSAGE_TEXT_MAX];
	char earlier[MESSAGE_TEXT_MAX];

	bool has_cause = message_fetch(mailbox, MESSAGE_PRIMARY_FAILURE, WHOLE_JOB, text) == 0;
	if (!has_cause && message_fetch(mailbox, MESSAGE_SECONDARY_FAILURE, WHOLE_JOB, text) < 0)
		(void)text_format(text, sizeof(text), "the job %s", WAIT_STATUS_TEXT(wait_status));

	if (slot->relay.aborting_rank >= 0)
		log_abort(slot);
	else if (!has_cause && message_fetch(mailbox, MESSAGE_FIRST_EXIT, WHOLE_JOB, earlier) == 0)
		log_error("%s, perhaps without MPI_Finalize; %s", earlier, text);
	else
		log_error("%s", text);
}

static int report_exit(struct slot *slot)
{
	if (!slot->state.first_slot)
		return EXIT_SUCCESS;

	attempts_write(&slot->attempts, CHECKPOINT_NONE);
	if (slot->state.result == CHECKPOINT_FINISHED && !slot->state.failed)
		return EXIT_SUCCESS;

	/* mpirun may have had to be killed, and MPICH's can exit 0 although a rank did not. */
	int status = slot->mpirun.wait_status ?: slot->gang.view.failure.wait_status ?: slot->failure;
	if (status != 0)
		log_failure(slot, status);

	int code = wait_status_code(status);
	return code == EXIT_MPIRUN_EVICTED || (code != 0 && code == slot->options.evicted_exit)
		       ? EXIT_FAILURE
		       : code;
}

/* Add to TEXT the hosts of SLOTS, a list such as "2, 5", where they are known. */
static void append_hosts(char text[static TEXT_MAX], const struct strings *hosts, const char *slots)
{
	const char *previous = NULL;
	int64_t number;

	for (char *rest = TEXT("%s", slots); rest;) {
		if (number_parse(strsep(&rest, ","), 0, (int64_t)hosts->count - 1, &number) < 0 ||
		    strcmp(hosts->items[number], previous ?: "") == 0)
			continue;
		(void)text_append(text, TEXT_MAX, previous ? ", %s" : " on %s",
				  hosts->items[number]);
		previous = hosts->items[number];
	}
}

static int report_no_start(const struct slot *slot)
{
	const struct gang_view *view = &slot->gang.view;
	const struct eviction *absent = slot_find_loss(view);
	const char *folder = ESCAPED(slot->gang_config.folder);
	char missing[TEXT_MAX];

	if (!absent) {
		log_error(
			"the slots cannot meet in %s: start the job in a shared folder that you can "
			"write, or name one with --lock-dir",
			folder);
		return EXIT_CANNOT_RUN;
	}
	const char *slots = *view->missing ? view->missing : TEXT("%d", absent->rank);
	(void)text_copy(missing, sizeof(missing), slots);
	append_hosts(missing, &slot->allocation.hosts, slots);
	log_error("slot %s did not report within %s: see its error file, and check that all hosts "
		  "share the folder %s",
		  missing, DURATION_TEXT(slot->options.start_timeout_ms), folder);
	return EXIT_CANNOT_RUN;
}

static void describe_loss(char text[static EVICTION_TEXT_MAX], const struct slot *slot,
			  const struct eviction *loss)
{
	struct rank_range ranks;

	(void)text_format(text, EVICTION_TEXT_MAX, "slot %d (%s) was lost", loss->rank, loss->host);
	if (!reports_for_job(slot) ||
	    layout_find_ranks(&slot->ranks.inputs.mailbox, loss->rank, &ranks) < 0)
		return;
	(void)text_append(text, EVICTION_TEXT_MAX, ", with rank %d", ranks.first);
	if (ranks.count > 1)
		(void)text_append(text, EVICTION_TEXT_MAX, " and %d more", ranks.count - 1);
}

static void describe_eviction(char text[static EVICTION_TEXT_MAX], const struct slot *slot)
{
	const struct gang_view *view = &slot->gang.view;
	const struct eviction *cause =
		view->eviction.reason ? &view->eviction : &slot->report.eviction;
	const struct eviction *loss = slot_find_loss(view);

	if (loss)
		describe_loss(text, slot, loss);
	else if (cause->reason == EVICTION_NONE)
		(void)text_copy(text, EVICTION_TEXT_MAX, "another slot was evicted");
	else if (cause->signal == SIGALRM && slot->options.before_limit_ms != NOT_GIVEN)
		(void)text_copy(text, EVICTION_TEXT_MAX, "evicted by the coming time limit");
	else if (cause->reason == EVICTION_SIGNAL)
		(void)text_format(text, EVICTION_TEXT_MAX, "evicted by %s to slot %d (%s)",
				  SIGNAL_TEXT(cause->signal), cause->rank, cause->host);
	else
		(void)text_format(text, EVICTION_TEXT_MAX, "evicted by %s", EVICTION_TEXT(cause));
}

static void describe_checkpoint(char text[static EVICTION_TEXT_MAX], const struct slot *slot)
{
	if (slot->state.ending == ENDING_EVICTED_EARLY)
		(void)text_append(text, EVICTION_TEXT_MAX, " during start-up");
	else if (slot->state.ending == ENDING_EVICTED)
		(void)text_append(text, EVICTION_TEXT_MAX, "; save %s after %s",
				  checkpoint_result_name(slot->state.result),
				  DURATION_TEXT(monotonic_ms() - slot->state.evicted_ms));
	if (slot->ranks.evidence[0] && slot->ranks.result == slot->state.result)
		(void)text_append(text, EVICTION_TEXT_MAX, " (%s)", slot->ranks.evidence);
}

static int report_eviction(struct slot *slot)
{
	slot->attempts.progressed = slot->ranks.progressed;

	/* An attempt that never got to run says nothing about the program's checkpoints. */
	bool counts = slot->state.ending != ENDING_EVICTED_EARLY;
	bool last = counts && attempts_exhausted(&slot->attempts, slot->state.result);
	int code = last ? EXIT_UNSAVED : slot->options.evicted_exit;
	char text[EVICTION_TEXT_MAX];

	describe_eviction(text, slot);
	describe_checkpoint(text, slot);
	if (last)
		(void)text_append(text, sizeof(text),
				  "; giving up after %d attempts in a row with no confirmed save",
				  slot->attempts.unsaved + 1);
	if (reports_for_job(slot))
		log_info("%s; exit %d", text, code);
	else
		trace_verbose("%s", text);
	if (reports_for_job(slot))
		attempts_log(&slot->attempts, &slot->options, &slot->allocation.scheduler, text);
	if (counts && reports_for_job(slot))
		attempts_write(&slot->attempts, slot->state.result);
	return code;
}

/* Print the one message that says how the job ended, and count the attempt. Returns the exit code.
 */
static int report_ending(struct slot *slot)
{
	/* Under PBS the slots share one error file, and slot 0 was there before the others. */
	if (slot->state.ending == ENDING_NOT_STARTED && is_under_pbs(slot) &&
	    !slot->state.first_slot)
		return EXIT_CANNOT_RUN;
	if (slot->state.ending == ENDING_NOT_STARTED)
		return report_no_start(slot);
	if (slot->state.ending != ENDING_EXITED)
		return report_eviction(slot);

	int code = report_exit(slot);
	if (reports_for_job(slot))
		attempts_log_exit(&slot->attempts, &slot->options, &slot->allocation.scheduler,
				  W_EXITCODE(code, 0));
	return code;
}

static int copy_job_logs(void *prefix)
{
	return logs_copy(prefix);
}

/* Copying large logs must not keep an evicted job until the scheduler's SIGKILL. */
static void keep_logs(struct slot *slot)
{
	struct deadline deadline = DEADLINE_NEVER;

	if (slot->state.evicted_ms != 0)
		deadline.at_ms =
			slot->state.evicted_ms + slot->allocation.scheduler.kill_wait_ms * 19 / 20;

	int rc = child_call(copy_job_logs, slot->allocation.log_prefix, deadline);
	if (rc < 0)
		log_warning("cannot keep all the logs: %s", strerror(-rc));
}

static int run_wrapper(struct slot *slot, int argc, char **argv)
{
	(void)slot_block_signals(&slot->options);
	int code = prepare_slot(slot);
	if (code != 0)
		return code;

	int rc = 0;
	if (is_under_pbs(slot) && slot->allocation.scheduler.rank == 0)
		rc = pbs_start_slots(&slot->allocation, slot->gang_config.folder, argc, argv);
	if (rc == 0)
		rc = slot_run(slot);
	if (rc < 0)
		log_error("cannot join the other slots: %s", strerror(-rc));
	code = rc < 0 ? EXIT_CANNOT_RUN : report_ending(slot);
	remove_files(slot);
	slot_leave(slot);

	trace_verbose("exiting with code %d", code);
	if (slot->options.keep_logs && slot->state.first_slot)
		keep_logs(slot);
	return code;
}

static int wrapper_main(int argc, char **argv)
{
	struct slot slot = { 0 };
	int code = EXIT_SUCCESS;

	/* condor_mpirun has always had this code for bad usage too. */
	if (evict_options_parse(&slot.options, PROGRAM_MPIRUN, argc, argv) < 0)
		code = EXIT_CANNOT_RUN;
	else if (!evict_options_print_info(&slot.options, PROGRAM_MPIRUN))
		code = app_options_are_valid(&slot.options) ? run_wrapper(&slot, argc, argv)
							    : EXIT_CANNOT_RUN;
	strings_free(&slot.allocation.hosts);
	evict_options_free(&slot.options);
	return code;
}

int main(int argc, char **argv)
{
	log_setup("tidynode-mpirun", LOG_TO_STDERR, LOG_LEVEL_INFO);
	if (strcmp(program_invocation_short_name, AGENT_NAME) == 0)
		return agent_main(argc, argv);
	if (strcmp(program_invocation_short_name, RANK_NAME) == 0)
		return stub_main();
	if (argc > 2 && strcmp(argv[1], PBS_TASK_OPTION) == 0)
		return pbs_task_main(argv);
	return wrapper_main(argc, argv);
}
