#include "spank/program.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

/* Returns the pid or -errno. The mask is cleared because slurmstepd blocks most signals. */
static pid_t start(char *const argv[], char *const environment[])
{
	posix_spawnattr_t attributes;
	sigset_t none;
	pid_t pid;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
	int error = posix_spawn(&pid, argv[0], NULL, &attributes, argv, environment);
	posix_spawnattr_destroy(&attributes);
	return error ? -error : pid;
}

int program_run(char *const argv[], char *const environment[], struct deadline deadline)
{
	pid_t pid = start(argv, environment);
	if (pid < 0)
		return pid;

	int64_t pause_us = 0;
	int status = 0;
	pid_t ended;
	while ((ended = waitpid(pid, &status, WNOHANG)) == 0 && deadline_pause(deadline, &pause_us))
		continue;
	if (ended != 0)
		return ended < 0 ? -errno : status;
	(void)kill(pid, SIGKILL);
	return -ETIMEDOUT;
}
