#include "sys/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "sys/file.h"
#include "sys/scope.h"
#include "sys/signals.h"
#include "sys/syscalls.h"
#include "sys/text.h"
#include "sys/units.h"

enum {
	/* Exit codes from here up carry an errno, so that a library's exit(1) is not EPERM. */
	RESULT_BASE = 100,
	KILL_PATIENCE_MS = 200,
	OUTPUT_PAUSE_MS = 10,
	PIPE_BYTES = 1 << 16,
};

struct program {
	char *const *argv;
	char *const *envp;
	int output_fd;
	bool without_stderr;
};

static int silence_streams(void)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	if (null < 0)
		return -errno;

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (dup2(null, fd) < 0)
			return -errno;
	if (null > STDERR_FILENO)
		(void)close(null);
	return 0;
}

static int become_child(pid_t parent)
{
	if (setpgid(0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		return -errno;
	return getppid() == parent ? silence_streams() : -ECHILD;
}

void child_exit(int rc)
{
	_exit(RESULT_BASE - MIN(rc, 0));
}

pid_t child_fork(struct child *child)
{
	pid_t parent = getpid();
	pid_t pid = fork();

	*child = (struct child){ .exit_fd = -1 };
	if (pid < 0)
		return -errno;
	if (pid == 0) {
		int rc = become_child(parent);
		if (rc < 0)
			child_exit(rc);
		return 0;
	}
	/* Both sides make the group, so that it exists whichever runs first. */
	(void)setpgid(pid, pid);
	child->pid = pid;
	child->exit_fd = (int)syscall(SYS_pidfd_open, pid, 0);
	return pid;
}

int child_start(struct child *child, child_function *run, void *data)
{
	pid_t pid = child_fork(child);

	if (pid == 0)
		child_exit(run(data));
	return MIN(pid, 0);
}

static bool has_exited(const struct child *child)
{
	siginfo_t info = { 0 };

	if (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0)
		return errno == ECHILD;
	return info.si_pid != 0;
}

static bool await_exit(const struct child *child, struct deadline deadline)
{
	struct pollfd exited = { .fd = child->exit_fd, .events = POLLIN };
	int64_t pause_us = 0;

	while (!has_exited(child)) {
		if (child->exit_fd >= 0 && poll(&exited, 1, deadline_left_ms(deadline)) > 0)
			return true;
		if (!deadline_pause(deadline, &pause_us))
			return false;
	}
	return true;
}

static void forget(struct child *child)
{
	child->pid = 0;
	close_fdp(&child->exit_fd);
}

/* Returns the wait status of a child that has exited. */
static int reap(struct child *child)
{
	int status = 0;

	/* Until it is reaped, nobody else can get its group's id. */
	(void)kill(-child->pid, SIGKILL);
	if (TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0)) < 0)
		status = -errno;
	forget(child);
	return status;
}

int child_wait(struct child *child, struct deadline deadline)
{
	if (child->pid <= 0)
		return -ECHILD;
	if (!await_exit(child, deadline))
		return -ETIMEDOUT;

	int status = reap(child);
	if (status < 0 || !WIFEXITED(status) || WEXITSTATUS(status) < RESULT_BASE)
		return -ECHILD;
	return RESULT_BASE - WEXITSTATUS(status);
}

int child_kill(struct child *child)
{
	if (child->pid <= 0)
		return 0;

	(void)kill(child->pid, SIGKILL);
	(void)kill(-child->pid, SIGKILL);
	if (await_exit(child, deadline_in(KILL_PATIENCE_MS))) {
		(void)reap(child);
		return 0;
	}
	forget(child);
	return -EBUSY;
}

int child_call(child_function *run, void *data, struct deadline deadline)
{
	struct child child;
	int rc = child_start(&child, run, data);
	if (rc < 0)
		return rc;

	rc = child_wait(&child, deadline);
	(void)child_kill(&child);
	return rc;
}

static int exec_program(void *data)
{
	const struct program *program = data;
	sigset_t none;

	(void)sigemptyset(&none);
	(void)sigprocmask(SIG_SETMASK, &none, NULL);
	(void)signal(SIGPIPE, SIG_DFL);
	if (dup2(program->output_fd, STDOUT_FILENO) >= 0 &&
	    (program->without_stderr || dup2(program->output_fd, STDERR_FILENO) >= 0))
		(void)execve(program->argv[0], program->argv, program->envp);

	int error = errno;
	(void)dprintf(program->output_fd, "%s: %s\n", program->argv[0], strerror(error));
	_exit(error == ENOENT ? 127 : 126);
}

/* Read once from FD, keeping what still fits in OUTPUT. Returns as read() does. */
static ssize_t collect(int fd, struct child_output *output)
{
	char chunk[PIPE_BYTES];
	ssize_t got = read(fd, chunk, sizeof(chunk));

	if (got > 0) {
		size_t used = MIN(output->length, output->size - 1);
		size_t kept = MIN((size_t)got, output->size - 1 - used);
		memcpy(output->text + used, chunk, kept);
		output->text[used + kept] = '\0';
		output->length += (size_t)got;
	}
	return got;
}

/* The pipe's end does not tell: a program may close it early, or leave it to a daemon. */
static bool collect_until_exit(const struct child *child, int fd, struct deadline deadline,
			       struct child_output *output)
{
	struct pollfd events[] = { { .fd = fd, .events = POLLIN },
				   { .fd = child->exit_fd, .events = POLLIN } };

	for (;;) {
		bool exited = has_exited(child);
		ssize_t got = collect(fd, output);
		if (got == 0 || (exited && got < PIPE_BYTES) || deadline_passed(deadline))
			return await_exit(child, deadline);

		int left_ms = deadline_left_ms(deadline);
		(void)poll(events, ARRAY_SIZE(events),
			   child->exit_fd < 0 ? MIN(left_ms, OUTPUT_PAUSE_MS) : left_ms);
	}
}

static void count_leftovers(pid_t group, struct child_leftovers *leftovers)
{
	auto_closedir DIR *proc = folder_open(AT_FDCWD, "/proc");
	struct proc_status status;

	for (pid_t pid; proc && (pid = proc_next(proc)) > 0;) {
		if (pid == group || getpgid(pid) != group)
			continue;

		auto_close int fd = proc_open_status(pid, &status);
		if (fd >= 0 && !proc_is_dead(&status) && leftovers->count++ == 0)
			(void)text_copy(leftovers->name, sizeof(leftovers->name), status.name);
	}
}

int child_run_capturing(char *const argv[], char *const envp[], struct deadline deadline,
			struct child_output *output)
{
	int ends[2];

	output->text[0] = '\0';
	output->length = 0;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	auto_close int reader = ends[0];
	auto_close int writer = ends[1];
	if (fcntl(reader, F_SETFL, O_NONBLOCK) < 0)
		return -errno;

	struct child child;
	int rc = child_start(&child, exec_program,
			     &(struct program){ argv, envp, writer, output->without_stderr });
	if (rc < 0)
		return rc;
	close_fdp(&writer);

	if (!collect_until_exit(&child, reader, deadline, output)) {
		(void)child_kill(&child);
		return -ETIMEDOUT;
	}
	if (output->leftovers)
		count_leftovers(child.pid, output->leftovers);
	return reap(&child);
}

int child_run_program(char *const argv[], char *const envp[], struct deadline deadline,
		      char *output, size_t output_size)
{
	return child_run_capturing(argv, envp, deadline,
				   &(struct child_output){ .text = output, .size = output_size });
}

void child_describe_failure(char text[static TEXT_MAX], int status, int64_t timeout_ms,
			    char *output)
{
	if (status == -ETIMEDOUT)
		(void)text_append(text, TEXT_MAX, "timed out after %s", DURATION_TEXT(timeout_ms));
	else if (status < 0)
		(void)text_append(text, TEXT_MAX, "could not run: %s", strerror(-status));
	else if (WIFSIGNALED(status))
		(void)text_append(text, TEXT_MAX, "died of %s", SIGNAL_TEXT(WTERMSIG(status)));
	else
		(void)text_append(text, TEXT_MAX, "exited with %d", WEXITSTATUS(status));

	char *first_line = text_trim(output);
	first_line[strcspn(first_line, "\r\n")] = '\0';
	if (first_line[0])
		(void)text_append(text, TEXT_MAX, ": %.160s", ESCAPED(first_line));
}

static int become_detached(int ready_fd, void (*leave)(void))
{
	enum {
		KEPT_FD = STDERR_FILENO + 1
	};

	if (setsid() < 0 || chdir("/") < 0 || silence_streams() < 0 || dup2(ready_fd, KEPT_FD) < 0)
		return -1;
	descriptors_close_from(KEPT_FD + 1);
	leave();
	/* The caller may have stopped waiting. */
	(void)signal(SIGPIPE, SIG_IGN);
	(void)file_write_all(KEPT_FD, "", 1);
	(void)close(KEPT_FD);
	return 0;
}

pid_t child_detach(void (*leave)(void), struct deadline deadline)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	auto_close int reader = ends[0];
	auto_close int writer = ends[1];

	pid_t pid = fork();
	if (pid < 0)
		return -errno;
	if (pid == 0) {
		/* It closes every descriptor itself. */
		(void)take_fd(&reader);
		if (become_detached(take_fd(&writer), leave) < 0)
			_exit(1);
		return 0;
	}
	close_fdp(&writer);

	struct pollfd ready = { .fd = reader, .events = POLLIN };
	int rc = (int)TEMP_FAILURE_RETRY(poll(&ready, 1, deadline_left_ms(deadline)));
	if (rc <= 0)
		return rc < 0 ? -errno : -ETIMEDOUT;
	return ready.revents & POLLIN ? pid : -ECHILD;
}

void *shared_alloc(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

void shared_free(void *memory, size_t size)
{
	if (memory)
		(void)munmap(memory, size);
}
