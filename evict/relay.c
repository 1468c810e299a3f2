#include "evict/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>

#include "sys/file.h"
#include "sys/scope.h"

enum {
	STREAMS = 2,
	FINISH_MS = 1000,
};

static _Noreturn void copy_until_closed(struct pollfd pipes[static STREAMS])
{
	char buffer[1 << 16];
	sigset_t all;

	(void)sigfillset(&all);
	(void)sigprocmask(SIG_SETMASK, &all, NULL);
	while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
		(void)poll(pipes, STREAMS, -1);
		for (int i = 0; i < STREAMS; i++) {
			if (!pipes[i].revents)
				continue;
			ssize_t length = read(pipes[i].fd, buffer, sizeof(buffer));
			if (length > 0)
				(void)file_write_all(STDOUT_FILENO + i, buffer, (size_t)length);
			else
				close_fdp(&pipes[i].fd);
		}
	}
	_exit(EXIT_SUCCESS);
}

int relay_start(struct child *relay)
{
	int out[2];
	int err[2];

	if (pipe2(out, O_CLOEXEC) < 0 || pipe2(err, O_CLOEXEC) < 0)
		return -errno;
	auto_close int out_reader = out[0];
	auto_close int out_writer = out[1];
	auto_close int err_reader = err[0];
	auto_close int err_writer = err[1];

	pid_t pid = fork();
	if (pid < 0)
		return -errno;
	if (pid == 0) {
		close_fdp(&out_writer);
		close_fdp(&err_writer);
		copy_until_closed(
			(struct pollfd[]){ { out_reader, POLLIN, 0 }, { err_reader, POLLIN, 0 } });
	}
	*relay = (struct child){ .pid = pid, .exit_fd = -1 };
	return dup2(out_writer, STDOUT_FILENO) < 0 || dup2(err_writer, STDERR_FILENO) < 0 ? -errno
											  : 0;
}

void relay_finish(struct child *relay)
{
	if (relay->pid == 0)
		return;
	(void)close(STDOUT_FILENO);
	(void)close(STDERR_FILENO);
	(void)child_wait(relay, deadline_in(FINISH_MS));
}
