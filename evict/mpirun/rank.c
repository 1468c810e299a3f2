#include "evict/mpirun/rank.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "evict/mpirun/abort.h"
#include "evict/mpirun/installation.h"
#include "evict/mpirun/slot_state.h"
#include "evict/mpirun/stub.h"
#include "evict/mpirun/trace.h"
#include "evict/supervisor.h"
#include "sys/file.h"
#include "sys/log.h"
#include "sys/scope.h"

/* This is not SIGTERM, because that is how mpirun ends a job that has failed. */
#define RANK_EVICTION_SIGNAL (SIGRTMAX - 1)

enum {
	/* Open MPI ends a rank whose peer has hung up with the number of an error class. */
	EXIT_MPI_ERR_UNKNOWN = 14, /* release 5 */
	EXIT_MPI_ERR_OTHER = 16,   /* release 6 */
	/* The descriptors that a supervisor keeps of the wrapper's. */
	STUB_FD = STDERR_FILENO + 1,
	WRAPPER_FD,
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
	const struct rank_inputs *inputs;
};

enum message_kind rank_ending_kind(int wait_status)
{
	if (wait_status == 0)
		return MESSAGE_FIRST_EXIT;

	bool ended_by_mpi = WIFSIGNALED(wait_status)
				    ? WTERMSIG(wait_status) == SIGTERM
				    : WEXITSTATUS(wait_status) == EXIT_MPI_ERR_UNKNOWN ||
					      WEXITSTATUS(wait_status) == EXIT_MPI_ERR_OTHER;
	return ended_by_mpi ? MESSAGE_SECONDARY_FAILURE : MESSAGE_PRIMARY_FAILURE;
}

static void post_rank_ending(const struct rank_inputs *inputs, int number, enum message_kind kind,
			     const char *what)
{
	message_post_ending(&inputs->mailbox, kind, TEXT("rank %d", number), inputs->slot, what);
}

int local_ranks_open(struct local_ranks *ranks, const struct session_dir *session, int size)
{
	auto_close int fd = stub_listen(session);
	if (fd < 0)
		return fd;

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

static _Noreturn void become_rank(const struct rank_inputs *inputs, int stub_fd, int wrapper_fd);

/* If this fails, the stub finds its connection closed, and mpirun ends the job. */
static void accept_rank(struct local_ranks *ranks)
{
	sigset_t all;
	sigset_t before;
	int ends[2];

	auto_close int stub_fd = accept4(ranks->listen_fd, NULL, NULL, SOCK_CLOEXEC);
	if (stub_fd < 0 || ranks->started == ranks->size ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return;
	auto_close int our_fd = ends[0];
	auto_close int rank_fd = ends[1];

	/* A signal must wait until the supervisor is ready for it. */
	(void)sigfillset(&all);
	(void)sigprocmask(SIG_SETMASK, &all, &before);
	pid_t pid = fork();
	if (pid == 0)
		become_rank(&ranks->inputs, stub_fd, rank_fd);
	if (pid < 0)
		log_error("cannot start a rank: %m");
	else
		ranks->items[ranks->started++] = (struct local_rank){ .fd = take_fd(&our_fd),
								      .pid = pid,
								      .number = NO_RANK };
	(void)sigprocmask(SIG_SETMASK, &before, NULL);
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

	ssize_t length = recv(local->fd, &report, sizeof(report), MSG_DONTWAIT);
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

static int complete_environment(const struct rank *rank)
{
	int rc = environment_prepend("LD_LIBRARY_PATH", rank->inputs->options->libraries);

	if (rc == 0)
		rc = environment_set("TIDYNODE_RANK", TEXT("%d", rank->number));
	if (rc == 0)
		rc = environment_set("TIDYNODE_RESTART_COUNT", TEXT("%d", rank->inputs->restarts));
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
	struct evict_options options = *rank->inputs->options;
	struct supervisor_config config = {
		.options = &options,
		.timing = { .timeout_ms = rank->inputs->timeout_ms, .limit_in_ms = NOT_GIVEN },
		.program = executable_to_run(rank->inputs->executable),
		.rank = rank->number,
		.restarts = rank->inputs->restarts,
		.job_is_evicted = job_is_evicted,
		.job = &rank->inputs->mailbox,
		.caller_kills_descendants = true,
	};

	(void)sigemptyset(&config.mask);
	(void)sigemptyset(&options.on);
	(void)sigaddset(&options.on, RANK_EVICTION_SIGNAL);
	if (options.signal_ranks == SIGNAL_ONE_RANK && rank->number != 0) {
		options.signal = 0;
		options.checkpoint_command = NULL;
	}
	return supervise(&config, outcome);
}

/*
 * The program may have heard of the eviction from another rank, and saved, before it was signalled.
 * On the other hand, a checkpoint signal that someone sends to this one rank does not evict the
 * job, unless the scheduler has sent it to the wrapper too.
 */
static enum checkpoint_result judge_checkpoint(const struct rank *rank,
					       const struct supervisor_outcome *outcome)
{
	const struct eviction *cause = &outcome->eviction;
	bool evicted = cause->signal == RANK_EVICTION_SIGNAL || cause->reason == EVICTION_REQUEST ||
		       (cause->reason == EVICTION_SIGNAL &&
			scheduler_signalled_all(rank->inputs->options, cause->sender));

	if (evicted && (outcome->requested || WIFSIGNALED(outcome->wait_status)))
		return outcome->result;
	if (evicted || job_is_evicted(&rank->inputs->mailbox))
		return checkpoint_judge_exit(rank->inputs->options, outcome->wait_status,
					     AFTER_REQUEST);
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
	post_rank_ending(rank->inputs, rank->number, rank_ending_kind(outcome->wait_status), what);
}

static void report_and_hold(int fd, const struct rank_report *report)
{
	char nothing = 0;

	if (send(fd, report, sizeof(*report), MSG_NOSIGNAL) > 0)
		(void)!recv(fd, &nothing, sizeof(nothing), 0);
}

/* Returns the wait status to pass on. */
static int run(const struct rank *rank, int fd)
{
	struct supervisor_outcome outcome = { 0 };

	int rc = complete_environment(rank);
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

/* A descriptor of the wrapper's that stayed open here would hide its closing. */
static int keep_descriptors(int stub_fd, int wrapper_fd)
{
	int spare_fd = fcntl(wrapper_fd, F_DUPFD_CLOEXEC, WRAPPER_FD + 1);

	if (spare_fd < 0 || dup2(stub_fd, STUB_FD) < 0 || dup2(spare_fd, WRAPPER_FD) < 0)
		return -errno;
	(void)fcntl(STUB_FD, F_SETFD, FD_CLOEXEC);
	(void)fcntl(WRAPPER_FD, F_SETFD, FD_CLOEXEC);
	descriptors_close_from(WRAPPER_FD + 1);
	return 0;
}

static _Noreturn void become_rank(const struct rank_inputs *inputs, int stub_fd, int wrapper_fd)
{
	struct pmi_proxy proxy;

	(void)setpgid(0, 0);
	(void)prctl(PR_SET_NAME, RANK_NAME);
	(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* HTCondor starts a slot with this ignored, and mpirun starts a rank without. */
	(void)signal(SIGPIPE, SIG_DFL);

	const struct rank rank = {
		.number = keep_descriptors(stub_fd, wrapper_fd) ?: stub_take_over(STUB_FD),
		.inputs = inputs,
	};
	if (rank.number < 0) {
		log_error("cannot take a rank over from the MPI daemon: %s",
			  strerror(-rank.number));
		_exit(EXIT_CANNOT_RUN);
	}
	/* This fails if the wrapper died before the kernel was asked to tell of that. */
	const struct rank_report started = { .number = rank.number };
	if (send(WRAPPER_FD, &started, sizeof(started), MSG_NOSIGNAL) < 0)
		_exit(EXIT_CANNOT_RUN);

	bool intercepted = pmi_proxy_start(&proxy, SLOT_FAILING_MS) == 0;
	int wait_status = run(&rank, WRAPPER_FD);
	if (intercepted)
		pmi_proxy_stop(&proxy);
	stub_end(STUB_FD, wait_status);
	_exit(EXIT_SUCCESS);
}
