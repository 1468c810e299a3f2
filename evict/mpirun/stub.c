#include "evict/mpirun/stub.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "evict/command.h"
#include "evict/eviction.h"
#include "evict/mpirun/abort.h"
#include "evict/mpirun/installation.h"
#include "sys/deadline.h"
#include "sys/file.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/units.h"

#define SOCKET_NAME "socket"
#define ENVIRONMENT_NAME "environment"
#define ROUTE_NAME(local_rank) TEXT("rank.%d", (local_rank))

enum {
	ENVIRONMENT_MAX = 64 << 20,
	STANDARD_STREAMS = 3,
};

/* The stub's message. Its standard streams come with it, and then its PMI connection, if any. */
struct handover {
	int number;
	pid_t stub;
	char daemon_session[PATH_MAX];
	char folder[PATH_MAX];
};

union descriptors {
	struct cmsghdr header;
	char space[CMSG_SPACE((STANDARD_STREAMS + 1) * sizeof(int))];
};

/* Variables in the form of /proc/PID/environ. */
struct variables {
	char *text;
	ssize_t length;
};

/* A rank keeps its slot's values of these. Only the daemon needs others: see launch.c. */
static const char *const daemon_variables[] = {
	"TMPDIR",
	"SLURM_JOB_ID",
	"SLURM_JOBID",
	"SLURM_NODEID",
	"SLURMD_NODENAME",
	"HWLOC_HIDE_ERRORS",
	"PBS_ENVIRONMENT",
	"PBS_JOBID",
	"PBS_NODEFILE",
	/* Hydra offers the host's made-up name as the address to listen on. */
	"MPIR_CVAR_CH3_INTERFACE_HOSTNAME",
};

static struct sockaddr_un socket_address(const char *folder, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	(void)text_format(address.sun_path, sizeof(address.sun_path), "%s/%s", folder, name);
	return address;
}

static int save_environment(const struct session_dir *session)
{
	auto_fclose FILE *file = fopen(SESSION_FILE(session, ENVIRONMENT_NAME), "we");
	if (!file)
		return -errno;

	for (char **variable = environ; *variable; variable++)
		(void)fwrite(*variable, strlen(*variable) + 1, 1, file);
	return fflush(file) == 0 && !ferror(file) ? 0 : -errno;
}

int stub_listen(const struct session_dir *session)
{
	struct sockaddr_un address = socket_address(session->path, SOCKET_NAME);

	auto_close int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return -errno;
	return save_environment(session) ?: take_fd(&fd);
}

int stub_route(const struct session_dir *session, int local_rank, const struct session_dir *target)
{
	const char *route = SESSION_FILE(session, ROUTE_NAME(local_rank));

	return symlink(SESSION_FILE(target, SOCKET_NAME), route) < 0 ? -errno : 0;
}

void stub_await_route(const struct session_dir *session, int local_rank)
{
	int64_t pause_us = 0;

	while (access(SESSION_FILE(session, ROUTE_NAME(local_rank)), F_OK) < 0)
		(void)deadline_pause(DEADLINE_NEVER, &pause_us);
}

static bool has_variable(const struct variables *variables, const char *setting)
{
	for (ssize_t at = 0; at < variables->length;
	     at += (ssize_t)strlen(variables->text + at) + 1)
		if (strcmp(variables->text + at, setting) == 0)
			return true;
	return false;
}

/* Set each variable of THESE that OTHERS lacks or has another value of; or, if not KEEP, unset it.
 */
static int apply_difference(const struct variables *these, const struct variables *others,
			    bool keep)
{
	int rc = 0;

	for (ssize_t at = 0; rc == 0 && at < these->length;) {
		const char *setting = these->text + at;
		const char *equals = strchr(setting, '=');

		at += (ssize_t)strlen(setting) + 1;
		if (!equals || equals == setting || has_variable(others, setting))
			continue;

		auto_free char *name = strndup(setting, (size_t)(equals - setting));
		if (!name)
			return -ENOMEM;
		if (text_index(daemon_variables, ARRAY_SIZE(daemon_variables), name) < 0)
			rc = environment_set(name, keep ? equals + 1 : NULL);
	}
	return rc;
}

/* Change this slot's environment as MPI has changed that of the daemon's slot. */
static int take_environment(const struct handover *handover)
{
	auto_free char *before_text = NULL;
	auto_free char *after_text = NULL;
	struct variables before;
	struct variables after;

	before.length = file_load(AT_FDCWD, TEXT("%s/" ENVIRONMENT_NAME, handover->daemon_session),
				  ENVIRONMENT_MAX, &before_text);
	after.length = file_load(AT_FDCWD, TEXT("/proc/%d/environ", handover->stub),
				 ENVIRONMENT_MAX, &after_text);
	if (before.length < 0 || after.length < 0)
		return (int)(before.length < 0 ? before.length : after.length);
	before.text = before_text;
	after.text = after_text;

	int rc =
		apply_difference(&before, &after, false) ?: apply_difference(&after, &before, true);
	if (strcmp(getenv("HWLOC_XMLFILE") ?: "", "") == 0)
		(void)unsetenv("HWLOC_XMLFILE");
	return rc;
}

/* The user may have had mpirun bind the rank. That never takes it off its slot's CPUs. */
static void take_binding(pid_t stub)
{
	cpu_set_t wanted;
	cpu_set_t allowed;

	if (sched_getaffinity(stub, sizeof(wanted), &wanted) < 0 ||
	    sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		return;
	CPU_AND(&allowed, &allowed, &wanted);
	if (CPU_EQUAL(&allowed, &wanted))
		(void)sched_setaffinity(0, sizeof(wanted), &wanted);
}

/* Returns how many descriptors have come. */
static int receive_handover(int fd, struct handover *handover, int received[])
{
	union descriptors control = { 0 };
	struct msghdr message = {
		.msg_iov = &(struct iovec){ handover, sizeof(*handover) },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	if (recvmsg(fd, &message, 0) != sizeof(*handover) || (message.msg_flags & MSG_CTRUNC) ||
	    control.header.cmsg_len < CMSG_LEN(STANDARD_STREAMS * sizeof(int)))
		return -ECONNRESET;

	size_t size = control.header.cmsg_len - CMSG_LEN(0);
	memcpy(received, CMSG_DATA(&control.header), size);
	return (int)(size / sizeof(int));
}

/* The stub sends nothing more, so FD becomes readable only when it has died. */
static int die_with_stub(int fd)
{
	pid_t self = getpid();

	if (fcntl(fd, F_SETSIG, SIGKILL) < 0 || fcntl(fd, F_SETOWN, -self) < 0 ||
	    fcntl(fd, F_SETFL, O_ASYNC) < 0 || send(fd, &self, sizeof(self), MSG_NOSIGNAL) < 0)
		return -errno;
	return 0;
}

int stub_take_over(int fd)
{
	struct handover handover;
	int received[STANDARD_STREAMS + 1];

	int count = receive_handover(fd, &handover, received);
	if (count < 0)
		return count;
	for (int stream = 0; stream < STANDARD_STREAMS; stream++)
		if (dup2(received[stream], stream) < 0 || close(received[stream]) < 0)
			return -errno;
	if (chdir(handover.folder) < 0)
		return -errno;
	take_binding(handover.stub);

	int rc = take_environment(&handover);
	if (rc == 0 && count > STANDARD_STREAMS)
		rc = environment_set("PMI_FD", TEXT("%d", received[STANDARD_STREAMS]));
	return rc ?: die_with_stub(fd) ?: handover.number;
}

void stub_end(int fd, int wait_status)
{
	(void)send(fd, &wait_status, sizeof(wait_status), MSG_NOSIGNAL);
}

/* The rest runs in the stub. */

static int read_number(const char *open_mpi_variable, const char *mpich_variable)
{
	const char *text =
		getenv(getenv("OMPI_COMM_WORLD_RANK") ? open_mpi_variable : mpich_variable);
	int64_t number = 0;

	return number_parse(text ?: "", 0, INT_MAX, &number) ?: (int)number;
}

/* The stub keeps its copies open: Hydra takes the end of the PMI connection for the rank's. */
static int send_handover(int fd, struct handover *handover)
{
	const int sent[] = { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, pmi_find_connection() };
	size_t size = sent[STANDARD_STREAMS] >= 0 ? sizeof(sent) : sizeof(sent) - sizeof(int);
	union descriptors control = { 0 };
	const struct msghdr message = {
		.msg_iov = &(struct iovec){ handover, sizeof(*handover) },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_SPACE(size),
	};

	control.header.cmsg_len = CMSG_LEN(size);
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), sent, size);
	return sendmsg(fd, &message, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

/* Returns the connection to the rank's supervisor. */
static int hand_over(pid_t *supervisor)
{
	struct handover handover = {
		.number = read_number("OMPI_COMM_WORLD_RANK", "PMI_RANK"),
		.stub = getpid(),
	};
	int local_rank = read_number("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID");
	const char *session = getenv(SESSION_VARIABLE);

	if (handover.number < 0 || local_rank < 0 || !session)
		return -EINVAL;
	(void)text_copy(handover.daemon_session, sizeof(handover.daemon_session), session);
	if (!getcwd(handover.folder, sizeof(handover.folder)))
		return -errno;

	struct sockaddr_un address = socket_address(session, ROUTE_NAME(local_rank));
	auto_close int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;

	int rc = send_handover(fd, &handover);
	if (rc == 0 && recv(fd, supervisor, sizeof(*supervisor), 0) != sizeof(*supervisor))
		rc = -ECONNRESET;
	return rc < 0 ? rc : take_fd(&fd);
}

/* Returns the rank's wait status. */
static int forward_signals(int signal_fd, int fd, pid_t supervisor)
{
	struct pollfd watched[] = { { fd, POLLIN, 0 }, { signal_fd, POLLIN, 0 } };
	struct signalfd_siginfo info;
	int wait_status = 0;

	while (poll(watched, ARRAY_SIZE(watched), -1) < 0 || !watched[0].revents)
		if (read(signal_fd, &info, sizeof(info)) == sizeof(info))
			(void)kill(supervisor, (int)info.ssi_signo);

	bool reported = recv(fd, &wait_status, sizeof(wait_status), 0) == sizeof(wait_status);
	return reported ? wait_status : W_EXITCODE(0, SIGKILL);
}

int stub_main(void)
{
	pid_t supervisor = 0;
	sigset_t all;

	/* Hydra starts all ranks but the first with no standard input. */
	if (fcntl(STDIN_FILENO, F_GETFD) < 0)
		(void)open("/dev/null", O_RDONLY | O_CLOEXEC);

	(void)sigfillset(&all);
	(void)sigprocmask(SIG_SETMASK, &all, NULL);
	auto_close int signal_fd = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
	auto_close int fd = signal_fd < 0 ? -errno : hand_over(&supervisor);
	if (fd < 0) {
		log_error("a rank cannot reach the wrapper of its slot: %s", strerror(-fd));
		return EXIT_CANNOT_RUN;
	}
	/*
	 * A death by signal is passed on as one, because only that makes Hydra end the other hosts'
	 * ranks.
	 */
	command_exit_like(forward_signals(signal_fd, fd, supervisor));
}
