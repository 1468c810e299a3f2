#include "evict/mpi/pmi.h"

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

/* In both versions of the protocol. A request is one short write. */
#define ABORT_REQUEST "cmd=abort"

/* Hydra passes things on in the order in which it reads them. */
static void await_reader(int pipe_fd, struct deadline deadline)
{
	int64_t pause_us = 0;
	int unread = 0;

	while (ioctl(pipe_fd, FIONREAD, &unread) == 0 && unread > 0 &&
	       deadline_pause(deadline, &pause_us))
		continue;
}

/* Returns false once either side has hung up. */
static bool pass_on(const struct pmi_line *line, int from_fd, int to_fd)
{
	char message[4096];

	ssize_t length = read(from_fd, message, sizeof(message));
	if (length <= 0)
		return false;

	if (memmem(message, (size_t)length, ABORT_REQUEST, strlen(ABORT_REQUEST))) {
		struct deadline deadline = deadline_in(line->patience_ms);

		await_reader(STDERR_FILENO, deadline);
		await_reader(STDOUT_FILENO, deadline);
	}
	return file_write_all(to_fd, message, (size_t)length) == 0;
}

/* Takes no lock, so the rest of the process can fork as if it had one thread. */
static void *serve(void *data)
{
	const struct pmi_line *line = data;
	struct pollfd ends[] = { { line->rank_fd, POLLIN, 0 }, { line->hydra_fd, POLLIN, 0 } };
	bool open = true;

	while (open) {
		if (poll(ends, ARRAY_SIZE(ends), -1) < 0)
			continue;
		for (size_t i = 0; open && i < ARRAY_SIZE(ends); i++)
			open = !ends[i].revents || pass_on(line, ends[i].fd, ends[1 - i].fd);
	}
	(void)shutdown(line->rank_fd, SHUT_RDWR);
	return NULL;
}

/* The thread must not take the signals that the supervisor waits for. */
static int start_thread(struct pmi_line *line)
{
	sigset_t all;
	sigset_t before;

	(void)sigfillset(&all);
	(void)pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(&line->thread, NULL, serve, line);
	(void)pthread_sigmask(SIG_SETMASK, &before, NULL);
	return -error;
}

/* Under Open MPI, the variable can only be a leftover from the job's environment. */
static int find_line(void)
{
	const char *text = getenv("PMI_FD");
	int64_t fd = 0;

	if (!text || getenv("OMPI_COMM_WORLD_RANK"))
		return -ENOENT;
	return number_parse(text, 0, INT_MAX, &fd) ?: (int)fd;
}

int pmi_intercept(struct pmi_line *line, int64_t patience_ms)
{
	int ends[2];

	int named_fd = find_line();
	if (named_fd < 0)
		return named_fd;

	auto_close int hydra_fd = fcntl(named_fd, F_DUPFD_CLOEXEC, 0);
	if (hydra_fd < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	auto_close int rank_fd = ends[0];
	auto_close int program_fd = ends[1];

	*line = (struct pmi_line){
		.rank_fd = rank_fd,
		.hydra_fd = hydra_fd,
		.patience_ms = patience_ms,
	};
	int rc = start_thread(line);
	if (rc < 0)
		return rc;

	(void)take_fd(&rank_fd);
	(void)take_fd(&hydra_fd);
	/* Both are open, so this cannot fail. */
	(void)dup2(program_fd, named_fd);
	return 0;
}

void pmi_flush(struct pmi_line *line)
{
	(void)shutdown(line->rank_fd, SHUT_RD);
	(void)pthread_join(line->thread, NULL);
}
