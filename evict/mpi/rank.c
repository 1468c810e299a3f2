#include "evict/mpi/rank.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "evict/command.h"
#include "evict/family.h"
#include "evict/gang/lockdir.h"
#include "evict/mpi/course.h"
#include "evict/mpi/environment.h"
#include "evict/mpi/pmi.h"
#include "evict/mpi/request.h"
#include "evict/mpi/scratch.h"
#include "evict/save.h"
#include "evict/supervisor.h"
#include "sys/array.h"
#include "sys/file.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/units.h"

enum {
	COMMAND_LINE_MAX = 64 << 20,
	EXIT_PEER_GONE = 14, /* how Open MPI 5 ends a rank whose peer has hung up */
};

struct rank {
	int number;
	struct rank_orders orders;
	struct request request;
	char *command_line;
	char **words;
	sigset_t mask; /* as it was at the start */
};

enum note_kind rank_ending_kind(int wait_status)
{
	if (wait_status == 0)
		return NOTE_FIRST_EXIT;
	if (WIFSIGNALED(wait_status))
		return WTERMSIG(wait_status) == SIGTERM ? NOTE_CASUALTY : NOTE_CAUSE;
	return WEXITSTATUS(wait_status) == EXIT_PEER_GONE ? NOTE_CASUALTY : NOTE_CAUSE;
}

void rank_note(const struct rank_orders *orders, int number, enum note_kind kind, const char *what)
{
	char who[32];

	(void)text_format(who, sizeof(who), "rank %d", number);
	note_ending(&orders->notes, kind, who, orders->slot, what);
}

static int read_number(struct rank *rank)
{
	const char *text = getenv("OMPI_COMM_WORLD_RANK") ?: getenv("PMI_RANK");
	int64_t number = 0;

	int rc = text ? number_parse(text, 0, INT_MAX, &number) : -EINVAL;
	rank->number = (int)number;
	return rc;
}

/* Returns the connection to the slot's wrapper, or -errno. */
static int fetch_orders(struct rank *rank)
{
	const struct rank_report report = { .number = rank->number };

	auto_close int fd = scratch_connect();
	if (fd < 0)
		return fd;
	if (send(fd, &report, sizeof(report), MSG_NOSIGNAL) < 0)
		return -errno;
	if (recv(fd, &rank->orders, sizeof(rank->orders), 0) != sizeof(rank->orders))
		return -ECONNRESET;
	return take_fd(&fd);
}

static int read_request(struct rank *rank)
{
	char path[32];
	size_t count = 0;

	(void)text_format(path, sizeof(path), "/proc/%d/cmdline", rank->orders.wrapper);
	ssize_t length = file_load(AT_FDCWD, path, COMMAND_LINE_MAX, &rank->command_line);
	if (length <= 0)
		return length < 0 ? (int)length : -ESRCH;

	/* The last round adds the NULL. */
	for (char *word = rank->command_line; word <= rank->command_line + length;
	     word += strlen(word) + 1) {
		char **added = array_push(rank->words, count);
		if (!added)
			return -ENOMEM;
		*added = word < rank->command_line + length ? word : NULL;
	}
	return request_parse(&rank->request, (int)count - 1, rank->words);
}

/* Undo what the daemon, and its stay in the scratch folder, did to the slot's own settings. */
static int restore_environment(const struct rank *rank)
{
	const struct rank_orders *orders = &rank->orders;

	(void)umask(orders->umask);
	/* Hydra offers the slot's made-up name as the address to listen on. */
	(void)unsetenv("MPIR_CVAR_CH3_INTERFACE_HOSTNAME");
	if (strcmp(getenv("HWLOC_XMLFILE") ?: "", "") == 0)
		(void)unsetenv("HWLOC_XMLFILE");

	int rc = environment_set("TMPDIR", *orders->tmpdir ? orders->tmpdir : NULL);
	if (rc == 0)
		rc = environment_prepend("LD_LIBRARY_PATH", rank->request.libraries);
	if (rc == 0)
		rc = environment_set_number("TIDYNODE_RANK", rank->number);
	if (rc == 0)
		rc = environment_set_number("TIDYNODE_RESTART_COUNT", orders->restarts);
	return rc;
}

static int run_program(const struct rank *rank, struct outcome *outcome)
{
	struct evict_options options = rank->request.evict;
	const struct supervision supervision = {
		.options = &options,
		.timing = { .timeout_ms = rank->orders.timeout_ms, .limit_in_ms = NOT_GIVEN },
		.program = program_to_run(&rank->orders.program),
		.argv = rank->request.command,
		.mask = &rank->mask,
		.rank = rank->number,
		.caller_ends_family = true,
	};

	(void)sigemptyset(&options.on);
	(void)sigaddset(&options.on, RANK_EVICTION_SIGNAL);
	if (rank->request.signal_ranks == SIGNAL_ONE_RANK && rank->number != 0) {
		options.signal = 0;
		options.checkpoint_command = NULL;
	}
	return supervise(&supervision, outcome);
}

static bool job_is_evicted(const struct notes *notes)
{
	struct lockfile lock;

	auto_close int fd = lockdir_open(notes->folder, LOCKDIR_EXISTING);
	return fd >= 0 && lockdir_read_whole(fd, LOCKFILE_EVICTION, 0, &lock) == 0 &&
	       lock.token == notes->token;
}

/*
 * The program may have heard of the eviction from another rank, and saved, before it was asked to.
 * And a checkpoint signal from outside does not evict the job.
 */
static enum save_result judge_save(const struct rank *rank, const struct outcome *outcome)
{
	bool evicted = outcome->eviction.signal == RANK_EVICTION_SIGNAL;

	if (evicted && (outcome->asked || WIFSIGNALED(outcome->wait_status)))
		return outcome->save;
	if (evicted || job_is_evicted(&rank->orders.notes))
		return save_judge(&rank->request.evict, outcome->wait_status);
	return SAVE_NONE;
}

static void note_outcome(const struct rank *rank, const struct outcome *outcome)
{
	char what[EVICTION_TEXT_MAX];

	if (outcome->start_error)
		(void)text_format(what, sizeof(what), "failed to start: %s",
				  strerror(outcome->start_error));
	else
		(void)wait_status_describe(what, outcome->wait_status);
	rank_note(&rank->orders, rank->number, rank_ending_kind(outcome->wait_status), what);
}

static void report_and_hold(int fd, const struct rank_report *report)
{
	char nothing = 0;

	if (send(fd, report, sizeof(*report), MSG_NOSIGNAL) > 0)
		(void)!recv(fd, &nothing, sizeof(nothing), 0);
}

/* Returns the wait status to pass on. */
static int run(struct rank *rank, int fd)
{
	struct outcome outcome = { 0 };

	int rc = read_request(rank);
	if (rc == 0)
		rc = restore_environment(rank);
	if (rc == 0)
		rc = run_program(rank, &outcome);
	if (rc < 0) {
		outcome.start_error = -rc;
		outcome.wait_status = W_EXITCODE(EXIT_CANNOT_START, 0);
	}

	const struct rank_report report = {
		.number = rank->number,
		.ended = true,
		.wait_status = outcome.wait_status,
		.save = judge_save(rank, &outcome),
	};
	if (report.save == SAVE_NONE)
		note_outcome(rank, &outcome);
	report_and_hold(fd, &report);
	/* Only now, as a program that runs on after its save may be needed for another rank's. */
	if (outcome.eviction.reason != EVICTION_NONE)
		(void)family_end((pid_t[]){ 0 }, deadline_in(COURSE_DRAINING_MS));
	return outcome.wait_status;
}

int rank_main(void)
{
	struct rank rank = { 0 };
	struct pmi_line line;
	sigset_t eviction;

	/* It may come as soon as the wrapper knows of this process. */
	(void)sigemptyset(&eviction);
	(void)sigaddset(&eviction, RANK_EVICTION_SIGNAL);
	(void)sigprocmask(SIG_BLOCK, &eviction, &rank.mask);

	int rc = read_number(&rank);
	auto_close int fd = rc < 0 ? rc : fetch_orders(&rank);
	if (fd < 0) {
		log_error("a rank cannot reach the wrapper of its slot: %s", strerror(-fd));
		return EXIT_CANNOT_START;
	}

	bool intercepted = pmi_intercept(&line, COURSE_FAILING_MS) == 0;
	int wait_status = run(&rank, fd);
	if (intercepted)
		pmi_flush(&line);
	/* A signal stays a signal: Hydra ends the other slots' ranks for nothing less. */
	command_exit_like(wait_status);
}
