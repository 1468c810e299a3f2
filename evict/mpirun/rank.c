#include "evict/mpirun/rank.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "evict/mpirun/abort.h"
#include "evict/mpirun/slot_state.h"
#include "evict/mpirun/trace.h"
#include "evict/supervisor.h"
#include "sys/array.h"
#include "sys/file.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/units.h"

/* This is not SIGTERM, because that is how mpirun ends a job that has failed. */
#define RANK_EVICTION_SIGNAL (SIGRTMAX - 1)

enum {
	COMMAND_LINE_MAX = 64 << 20,
	EXIT_PEER_GONE = 14, /* how Open MPI 5 ends a rank whose peer has hung up */
};

struct rank_report {
	int number;
	bool ended;
	int wait_status;
	enum checkpoint_result result; /* CHECKPOINT_NONE if the job has not been evicted */
	char evidence[EVICTION_TEXT_MAX];
	bool progressed;
};

struct rank {
	int number;
	struct rank_inputs inputs;
	struct evict_options options;
	struct strings arguments; /* the wrapper's, which the options point into */
	sigset_t mask;		  /* as it was at the start */
};

static const char *const restored_variables[RESTORED_VARIABLES] = {
	"TMPDIR", "SLURM_JOB_ID", "SLURM_NODEID", "SLURMD_NODENAME", "HWLOC_HIDE_ERRORS"
};

void rank_inputs_save_variables(struct rank_inputs *inputs)
{
	for (size_t i = 0; i < RESTORED_VARIABLES; i++)
		(void)text_copy(inputs->variables[i], PATH_MAX,
				getenv(restored_variables[i]) ?: "");
}

enum message_kind rank_ending_kind(int wait_status)
{
	if (wait_status == 0)
		return MESSAGE_FIRST_EXIT;
	if (WIFSIGNALED(wait_status))
		return WTERMSIG(wait_status) == SIGTERM ? MESSAGE_SECONDARY_FAILURE
							: MESSAGE_PRIMARY_FAILURE;
	return WEXITSTATUS(wait_status) == EXIT_PEER_GONE ? MESSAGE_SECONDARY_FAILURE
							  : MESSAGE_PRIMARY_FAILURE;
}

static void post_rank_ending(const struct rank_inputs *inputs, int number, enum message_kind kind,
			     const char *what)
{
	message_post_ending(&inputs->mailbox, kind, TEXT("rank %d", number), inputs->slot, what);
}

static struct sockaddr_un socket_address(const char *session_path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	(void)text_format(address.sun_path, sizeof(address.sun_path), "%s/socket", session_path);
	return address;
}

int local_ranks_open(struct local_ranks *ranks, const struct session_dir *session, int size)
{
	struct sockaddr_un address = socket_address(session->path);

	auto_close int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return -errno;

	ranks->items = calloc((size_t)size, sizeof(*ranks->items));
	if (!ranks->items)
		return -ENOMEM;
	ranks->listen_fd = take_fd(&fd);
	ranks->size = size;
	return 0;
}

void local_ranks_close(struct local_ranks *ranks)
{
	if (!ranks->items)
		return;

	for (int i = 0; i < ranks->started; i++)
		close_fdp(&ranks->items[i].fd);
	close_fdp(&ranks->listen_fd);
	free(ranks->items);
}

void local_ranks_watch(const struct local_ranks *ranks, struct pollfd *watched)
{
	for (int i = 0; i < ranks->size; i++) {
		bool running = i < ranks->started && !ranks->items[i].ended;

		watched[i] = (struct pollfd){ running ? ranks->items[i].fd : -1, POLLIN, 0 };
	}
	watched[ranks->size] = (struct pollfd){ ranks->listen_fd, POLLIN, 0 };
}

static void accept_rank(struct local_ranks *ranks)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	auto_close int fd = accept4(ranks->listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (fd < 0 || ranks->started == ranks->size ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return;

	(void)send(fd, &ranks->inputs, sizeof(ranks->inputs), MSG_NOSIGNAL);
	ranks->items[ranks->started++] =
		(struct local_rank){ .fd = take_fd(&fd), .pid = peer.pid, .number = NO_RANK };
}

static void handle_ending(struct local_ranks *ranks, struct local_rank *local,
			  const struct rank_report *report)
{
	trace_verbose("rank %d %s", local->number, WAIT_STATUS_TEXT(report->wait_status));
	local->ended = true;
	ranks->ended++;
	if (report->result > ranks->result)
		memcpy(ranks->evidence, report->evidence, sizeof(ranks->evidence) - 1);
	ranks->result = MAX(ranks->result, report->result);
	ranks->progressed |= report->progressed;
	if (report->result != CHECKPOINT_NONE || ranks->evicted)
		return;

	ranks->failure = ranks->failure ?: report->wait_status;
	close_fdp(&local->fd);
}

/* A rank that hangs up without a report was killed, and its program with it. */
static void handle_hang_up(struct local_ranks *ranks, struct local_rank *local)
{
	const struct rank_report report = {
		.wait_status = W_EXITCODE(0, SIGKILL),
		.result = ranks->evicted ? CHECKPOINT_FAILED : CHECKPOINT_NONE,
	};

	/* Only the first message counts, and each one could wait for a stalled file server. */
	if (!ranks->evicted && !ranks->failure)
		post_rank_ending(&ranks->inputs, local->number, MESSAGE_SECONDARY_FAILURE,
				 WAIT_STATUS_TEXT(report.wait_status));
	handle_ending(ranks, local, &report);
}

static void receive_report(struct local_ranks *ranks, struct local_rank *local)
{
	struct rank_report report;

	ssize_t length = recv(local->fd, &report, sizeof(report), 0);
	if (length < 0 && errno == EAGAIN)
		return;

	if (length != sizeof(report)) {
		handle_hang_up(ranks, local);
	} else if (report.ended) {
		handle_ending(ranks, local, &report);
	} else {
		local->number = report.number;
		trace_verbose("rank %d has started", local->number);
	}
}

void local_ranks_serve(struct local_ranks *ranks)
{
	accept_rank(ranks);
	for (int i = 0; i < ranks->started; i++)
		if (!ranks->items[i].ended)
			receive_report(ranks, &ranks->items[i]);
}

void local_ranks_evict(struct local_ranks *ranks)
{
	if (ranks->evicted)
		return;

	ranks->evicted = true;
	for (int i = 0; i < ranks->started; i++)
		if (!ranks->items[i].ended)
			(void)kill(ranks->items[i].pid, RANK_EVICTION_SIGNAL);
}

enum checkpoint_result local_ranks_result(const struct local_ranks *ranks)
{
	return ranks->ended < ranks->size ? CHECKPOINT_NONE
					  : MAX(ranks->result, CHECKPOINT_FINISHED);
}

void local_ranks_release(struct local_ranks *ranks)
{
	for (int i = 0; i < ranks->started; i++)
		if (ranks->items[i].ended)
			close_fdp(&ranks->items[i].fd);
}

/* The rest runs in the rank's process. */

static int read_number(struct rank *rank)
{
	const char *text = getenv("OMPI_COMM_WORLD_RANK") ?: getenv("PMI_RANK");
	int64_t number = 0;

	int rc = text ? number_parse(text, 0, INT_MAX, &number) : -EINVAL;
	rank->number = (int)number;
	return rc;
}

/* Returns the connection to the slot's wrapper, or -errno. */
static int fetch_inputs(struct rank *rank)
{
	const struct rank_report report = { .number = rank->number };
	const char *session_path = getenv(SESSION_VARIABLE);
	if (!session_path)
		return -ENOENT;

	struct sockaddr_un address = socket_address(session_path);
	auto_close int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    send(fd, &report, sizeof(report), MSG_NOSIGNAL) < 0)
		return -errno;
	if (recv(fd, &rank->inputs, sizeof(rank->inputs), 0) != sizeof(rank->inputs))
		return -ECONNRESET;
	return take_fd(&fd);
}

static int read_options(struct rank *rank)
{
	auto_free char *text = NULL;
	ssize_t length = file_load(AT_FDCWD, TEXT("/proc/%d/cmdline", rank->inputs.wrapper),
				   COMMAND_LINE_MAX, &text);
	if (length <= 0)
		return length < 0 ? (int)length : -ESRCH;

	for (const char *word = text; word < text + length; word += strlen(word) + 1)
		if (strings_add(&rank->arguments, word) < 0)
			return -ENOMEM;
	if (strings_add(&rank->arguments, NULL) < 0)
		return -ENOMEM;
	return evict_options_parse(&rank->options, PROGRAM_MPIRUN, (int)rank->arguments.count - 1,
				   rank->arguments.items);
}

/* Undo what the MPI daemon and the session folder did to the slot's own settings. */
static int restore_environment(const struct rank *rank)
{
	const struct rank_inputs *inputs = &rank->inputs;

	(void)umask(inputs->umask);
	/* Hydra offers the slot's made-up name as the address to listen on. */
	(void)unsetenv("MPIR_CVAR_CH3_INTERFACE_HOSTNAME");
	if (strcmp(getenv("HWLOC_XMLFILE") ?: "", "") == 0)
		(void)unsetenv("HWLOC_XMLFILE");

	int rc = 0;
	for (size_t i = 0; rc == 0 && i < RESTORED_VARIABLES; i++)
		rc = environment_set(restored_variables[i],
				     *inputs->variables[i] ? inputs->variables[i] : NULL);
	if (rc == 0)
		rc = environment_prepend("LD_LIBRARY_PATH", rank->options.libraries);
	if (rc == 0)
		rc = environment_set("TIDYNODE_RANK", TEXT("%d", rank->number));
	if (rc == 0)
		rc = environment_set("TIDYNODE_RESTART_COUNT", TEXT("%d", inputs->restarts));
	return rc;
}

static bool job_is_evicted(const void *job)
{
	const struct mailbox *mailbox = job;
	struct lockfile lock;

	auto_close int fd = lockdir_open(mailbox->folder, LOCKDIR_EXISTING);
	return fd >= 0 && lockdir_read_whole(fd, LOCKFILE_EVICTION, 0, &lock) == LOCKFILE_VALID &&
	       lock.token == mailbox->token;
}

static int run_program(const struct rank *rank, struct supervisor_outcome *outcome)
{
	struct evict_options options = rank->options;
	const struct supervisor_config config = {
		.options = &options,
		.timing = { .timeout_ms = rank->inputs.timeout_ms, .limit_in_ms = NOT_GIVEN },
		.program = executable_to_run(&rank->inputs.executable),
		.mask = rank->mask,
		.rank = rank->number,
		.restarts = rank->inputs.restarts,
		.job_is_evicted = job_is_evicted,
		.job = &rank->inputs.mailbox,
		.caller_kills_descendants = true,
	};

	(void)sigemptyset(&options.on);
	(void)sigaddset(&options.on, RANK_EVICTION_SIGNAL);
	if (rank->options.signal_ranks == SIGNAL_ONE_RANK && rank->number != 0) {
		options.signal = 0;
		options.checkpoint_command = NULL;
	}
	return supervise(&config, outcome);
}

/*
 * The program may have heard of the eviction from another rank, and saved, before it was signalled.
 * On the other hand, a checkpoint signal that someone sends to this one rank does not evict the
 * job.
 */
static enum checkpoint_result judge_checkpoint(const struct rank *rank,
					       const struct supervisor_outcome *outcome)
{
	bool evicted = outcome->eviction.signal == RANK_EVICTION_SIGNAL ||
		       outcome->eviction.reason == EVICTION_REQUEST;

	if (evicted && (outcome->requested || WIFSIGNALED(outcome->wait_status)))
		return outcome->result;
	if (evicted || job_is_evicted(&rank->inputs.mailbox))
		return checkpoint_judge_exit(&rank->options, outcome->wait_status, AFTER_REQUEST);
	return CHECKPOINT_NONE;
}

static void post_outcome(const struct rank *rank, const struct supervisor_outcome *outcome)
{
	char what[EVICTION_TEXT_MAX];

	if (outcome->start_error)
		(void)text_format(what, sizeof(what), "failed to start: %s",
				  strerror(outcome->start_error));
	else
		(void)wait_status_describe(what, outcome->wait_status);
	post_rank_ending(&rank->inputs, rank->number, rank_ending_kind(outcome->wait_status), what);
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
	struct supervisor_outcome outcome = { 0 };

	int rc = read_options(rank);
	if (rc == 0)
		rc = restore_environment(rank);
	if (rc == 0)
		rc = run_program(rank, &outcome);
	if (rc < 0) {
		outcome.start_error = -rc;
		outcome.wait_status = W_EXITCODE(EXIT_CANNOT_RUN, 0);
	}

	struct rank_report report = {
		.number = rank->number,
		.ended = true,
		.progressed = outcome.progressed,
		.wait_status = outcome.wait_status,
		.result = judge_checkpoint(rank, &outcome),
	};
	if (outcome.evidence[0] && report.result == outcome.result)
		(void)text_format(report.evidence, sizeof(report.evidence), "%s; %s",
				  outcome.request, outcome.evidence);
	if (report.result == CHECKPOINT_NONE)
		post_outcome(rank, &outcome);
	report_and_hold(fd, &report);
	/*
	 * This comes last, because a program that runs on after its checkpoint may be needed for
	 * another rank's.
	 */
	if (outcome.eviction.reason != EVICTION_NONE)
		(void)proctree_kill((pid_t[]){ 0 }, deadline_in(SLOT_DRAINING_MS));
	return outcome.wait_status;
}

int rank_main(void)
{
	struct rank rank = { 0 };
	struct pmi_proxy proxy;
	sigset_t eviction;

	/* The signal may come as soon as the wrapper knows of this process. */
	(void)sigemptyset(&eviction);
	(void)sigaddset(&eviction, RANK_EVICTION_SIGNAL);
	(void)sigprocmask(SIG_BLOCK, &eviction, &rank.mask);

	int rc = read_number(&rank);
	auto_close int fd = rc < 0 ? rc : fetch_inputs(&rank);
	if (fd < 0) {
		log_error("a rank cannot reach the wrapper of its slot: %s", strerror(-fd));
		return EXIT_CANNOT_RUN;
	}

	bool intercepted = pmi_proxy_start(&proxy, SLOT_FAILING_MS) == 0;
	int wait_status = run(&rank, fd);
	if (intercepted)
		pmi_proxy_stop(&proxy);
	/*
	 * A death by signal is passed on as one, because only that makes Hydra end the other slots'
	 * ranks.
	 */
	command_exit_like(wait_status);
}
