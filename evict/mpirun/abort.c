#include "evict/mpirun/abort.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "sys/deadline.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/units.h"

/* Both versions of the PMI protocol have this text, and send a request in one short write. */
#define ABORT_REQUEST "cmd=abort"

static int number_after(const char *line, const char *words)
{
	const char *found = strstr(line, words);
	if (!found || !isdigit((unsigned char)found[strlen(words)]))
		return -1;

	long number = strtol(found + strlen(words), NULL, 10);
	return number < INT_MAX ? (int)number : -1;
}

static int aborting_rank(const char *line)
{
	/* MPICH: "application called MPI_Abort(MPI_COMM_WORLD, 7) - process 2" */
	if (strstr(line, "application called MPI_Abort("))
		return number_after(line, ") - process ");
	return number_after(line, "MPI_ABORT was invoked on rank ");
}

void stderr_relay_scan(struct stderr_relay *relay, const char *bytes, size_t length)
{
	for (size_t i = 0; i < length && relay->aborting_rank < 0; i++) {
		if (bytes[i] == '\n') {
			relay->line[relay->line_length] = '\0';
			relay->line_length = 0;
			relay->aborting_rank = aborting_rank(relay->line);
		} else if (bytes[i] != '\0' && relay->line_length < sizeof(relay->line) - 1) {
			relay->line[relay->line_length++] = bytes[i];
		}
	}
}

void stderr_relay_pump(struct stderr_relay *relay)
{
	/*
	 * This is as much as a pipe holds, so that one call delivers all that mpirun left behind.
	 */
	char buffer[1 << 16];

	ssize_t length = read(relay->from_fd, buffer, sizeof(buffer));
	if (length == 0)
		close_fdp(&relay->from_fd);
	if (length <= 0)
		return;

	(void)file_write_all(relay->to_fd, buffer, (size_t)length);
	stderr_relay_scan(relay, buffer, (size_t)length);
}

/*
 * Hydra passes things on in the order in which it reads them, so it is enough that the pipe is
 * empty.
 */
static void await_reader(int pipe_fd, struct deadline deadline)
{
	int64_t pause_us = 0;
	int unread = 0;

	while (ioctl(pipe_fd, FIONREAD, &unread) == 0 && unread > 0 &&
	       deadline_pause(deadline, &pause_us))
		continue;
}

/* Returns false once either side has hung up. */
static bool pass_on(const struct pmi_proxy *proxy, int from_fd, int to_fd)
{
	char message[4096];

	ssize_t length = read(from_fd, message, sizeof(message));
	if (length <= 0)
		return false;

	if (memmem(message, (size_t)length, ABORT_REQUEST, strlen(ABORT_REQUEST))) {
		struct deadline deadline = deadline_in(proxy->timeout_ms);

		await_reader(STDERR_FILENO, deadline);
		await_reader(STDOUT_FILENO, deadline);
	}
	return file_write_all(to_fd, message, (size_t)length) == 0;
}

/* This thread takes no lock, so the rest of the process can fork as if it had one thread. */
static void *serve(void *data)
{
	const struct pmi_proxy *proxy = data;
	struct pollfd ends[] = { { proxy->rank_fd, POLLIN, 0 }, { proxy->hydra_fd, POLLIN, 0 } };
	bool open = true;

	while (open) {
		if (poll(ends, ARRAY_SIZE(ends), -1) < 0)
			continue;
		for (size_t i = 0; open && i < ARRAY_SIZE(ends); i++)
			open = !ends[i].revents || pass_on(proxy, ends[i].fd, ends[1 - i].fd);
	}
	(void)shutdown(proxy->rank_fd, SHUT_RDWR);
	return NULL;
}

/* The thread must not take the signals that the supervisor waits for. */
static int start_thread(struct pmi_proxy *proxy)
{
	sigset_t all;
	sigset_t before;

	(void)sigfillset(&all);
	(void)pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(&proxy->thread, NULL, serve, proxy);
	(void)pthread_sigmask(SIG_SETMASK, &before, NULL);
	return -error;
}

int pmi_find_connection(void)
{
	const char *text = getenv("PMI_FD");
	int64_t fd = 0;

	if (!text || getenv("OMPI_COMM_WORLD_RANK"))
		return -ENOENT;
	return number_parse(text, 0, INT_MAX, &fd) ?: (int)fd;
}

int pmi_proxy_start(struct pmi_proxy *proxy, int64_t timeout_ms)
{
	int ends[2];

	int named_fd = pmi_find_connection();
	if (named_fd < 0)
		return named_fd;

	auto_close int hydra_fd = fcntl(named_fd, F_DUPFD_CLOEXEC, 0);
	if (hydra_fd < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	auto_close int rank_fd = ends[0];
	auto_close int program_fd = ends[1];

	*proxy = (struct pmi_proxy){
		.rank_fd = rank_fd,
		.hydra_fd = hydra_fd,
		.timeout_ms = timeout_ms,
	};
	int rc = start_thread(proxy);
	if (rc < 0)
		return rc;

	(void)take_fd(&rank_fd);
	(void)take_fd(&hydra_fd);
	/* Both are open, so this cannot fail. */
	(void)dup2(program_fd, named_fd);
	return 0;
}

void pmi_proxy_stop(struct pmi_proxy *proxy)
{
	(void)shutdown(proxy->rank_fd, SHUT_RD);
	(void)pthread_join(proxy->thread, NULL);
}
