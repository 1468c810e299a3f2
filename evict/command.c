#include "evict/command.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "evict/eviction.h"
#include "sys/scope.h"

/* This keeps our own descriptors off the standard streams. The command still finds those closed. */
static void fill_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
			return;
}

int command_take_signals(struct saved_signals *saved)
{
	sigset_t all;

	fill_closed_streams();
	(void)sigfillset(&all);
	(void)sigprocmask(SIG_BLOCK, &all, NULL);
	/* With SIGCHLD ignored, exit statuses would be thrown away. */
	(void)sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &saved->on_child);
	int fd = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

void command_restore_signals(const struct saved_signals *saved, enum term_shield shield)
{
	sigset_t mask = saved->mask;

	/*
	 * Both are needed: dash clears the mask, and a program that installs a handler undoes the
	 * ignoring.
	 */
	if (shield != SHIELD_NONE)
		(void)signal(SIGTERM, SIG_IGN);
	if (shield == SHIELD_TERM)
		(void)sigaddset(&mask, SIGTERM);
	(void)sigaction(SIGCHLD, &saved->on_child, NULL);
	(void)sigprocmask(SIG_SETMASK, &mask, NULL);
}

static bool has_terminal(void)
{
	auto_close int fd = open("/dev/tty", O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);

	return fd >= 0;
}

/*
 * When one end of a pipe closes, the kernel sends the other end's owner a signal of our choosing.
 * The supervisor holds both ends, so its death kills the owner. Unlike PR_SET_PDEATHSIG, this can
 * kill a whole process group. An OWNER of 0 turns it off.
 */
static void arm_parent_death_pipe(const int ends[static 2], pid_t owner)
{
	for (size_t end = 0; end < 2; end++) {
		(void)fcntl(ends[end], F_SETSIG, SIGKILL);
		(void)fcntl(ends[end], F_SETOWN, owner);
		(void)fcntl(ends[end], F_SETFL, owner ? O_ASYNC : 0);
	}
}

int command_kill_group_at_exit(void)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	arm_parent_death_pipe(ends, -getpid());
	return 0;
}

static _Noreturn void exec_command(const struct command *command, const char *program,
				   char *const argv[], int error_fd)
{
	arm_parent_death_pipe(command->parent_death_pipe,
			      command->own_group ? -getpid() : getpid());
	(void)execvp(program, argv);

	int error = errno;
	(void)!write(error_fd, &error, sizeof(error));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

int command_start(struct command *command, const char *program, char *const argv[],
		  const struct saved_signals *saved, enum term_shield shield)
{
	int ends[2];
	int error = 0;

	/*
	 * In a process group of its own, the command does not get the signals that are sent to
	 * ours, which would be a second checkpoint signal or a fatal SIGTERM. On a terminal it
	 * stays in our group, because only one group can read the terminal.
	 */
	*command =
		(struct command){ .own_group = !has_terminal(), .parent_death_pipe = { -1, -1 } };
	if (pipe2(command->parent_death_pipe, O_CLOEXEC) < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	auto_close int reader = ends[0];
	auto_close int writer = ends[1];

	pid_t pid = fork();
	if (pid < 0)
		return -errno;
	if (pid == 0) {
		if (command->own_group)
			(void)setpgid(0, 0);
		command_restore_signals(saved, shield);
		exec_command(command, program, argv, writer);
	}
	command->pid = pid;
	close_fdp(&writer);
	return read(reader, &error, sizeof(error)) > 0 ? -error : 0;
}

static bool is_stop(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static bool came_from_terminal(const struct signalfd_siginfo *info)
{
	int number = (int)info->ssi_signo;

	/* A hang-up goes to the session's leader alone, and to the group once that has exited. */
	return info->ssi_code == SI_KERNEL &&
	       (number == SIGINT || number == SIGQUIT || number == SIGWINCH || is_stop(number) ||
		(number == SIGHUP && getsid(0) != getpid()));
}

static void raise_by_default(int number)
{
	sigset_t set;

	(void)sigemptyset(&set);
	(void)sigaddset(&set, number);
	(void)signal(number, SIG_DFL);
	(void)raise(number);
	(void)sigprocmask(SIG_UNBLOCK, &set, NULL);
	(void)sigprocmask(SIG_BLOCK, &set, NULL);
}

/* The user's shell waits for the supervisor, so Ctrl-Z gives a prompt only if that stops too. */
static void follow_stop(struct command *command)
{
	if (!command->stopped || command->stop_signal == 0)
		return;
	raise_by_default(command->stop_signal);
	command->stop_signal = 0;
}

void command_forward(struct command *command, const struct signalfd_siginfo *info)
{
	int number = (int)info->ssi_signo;
	pid_t sender = (pid_t)info->ssi_pid;
	bool for_group = command->own_group && (is_stop(number) || number == SIGCONT);

	if (command->ended || sender == getpid())
		return;
	if (sender != command->pid && (command->own_group || !came_from_terminal(info)))
		(void)kill(for_group ? -command->pid : command->pid, number);
	if (number == SIGCONT)
		command->stopped = false;
	if (is_stop(number) || number == SIGCONT)
		command->stop_signal = is_stop(number) ? number : 0;
	follow_stop(command);
}

void command_changed(struct command *command, int wait_status)
{
	command->stopped = WIFSTOPPED(wait_status);
	command->ended = WIFEXITED(wait_status) || WIFSIGNALED(wait_status);
	follow_stop(command);
}

void command_release(struct command *command)
{
	arm_parent_death_pipe(command->parent_death_pipe, 0);
	close_fdp(&command->parent_death_pipe[0]);
	close_fdp(&command->parent_death_pipe[1]);
}

void command_exit_like(int wait_status)
{
	if (WIFSIGNALED(wait_status)) {
		/* A core file of the supervisor would replace the command's. */
		(void)prctl(PR_SET_DUMPABLE, 0);
		raise_by_default(WTERMSIG(wait_status));
	}
	exit(wait_status_code(wait_status));
}
