#include "spank/requeued.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "ledger/requeue.h"
#include "sys/scope.h"

#define PROLOG SBINDIR "/tidynode-prolog"
enum {
	PATIENCE_MS = 120 * 1000, /* the Prolog has a deadline of its own */
};

/* Returns its pid or -errno. slurmstepd blocks most signals, which a child would inherit. */
static pid_t start_prolog(char *const environment[])
{
	posix_spawnattr_t attributes;
	sigset_t none;
	pid_t pid;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
	int error = posix_spawn(&pid, PROLOG, NULL, &attributes, (char *[]){ PROLOG, NULL },
				environment);
	posix_spawnattr_destroy(&attributes);
	return error ? -error : pid;
}

/* Returns its wait status or -errno. */
static int run_prolog(char *const environment[], struct deadline deadline)
{
	pid_t pid = start_prolog(environment);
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

/* The Prolog's last act is to remove the note, so of steps that start together only one runs it. */
static int run_prolog_if_noted(uint32_t job_id)
{
	struct deadline deadline = deadline_in(PATIENCE_MS);
	struct requeue_note note;

	auto_close int lock = requeue_note_lock(job_id, deadline);
	int rc = lock < 0 ? lock : requeue_note_get(job_id, &note);
	if (rc < 0)
		return rc == -ENOENT ? 0 : rc;
	return run_prolog(note.environment, deadline);
}

int requeued_catch_up(struct step *step, uint32_t job_id)
{
	int status = run_prolog_if_noted(job_id);

	if (status < 0)
		return step_cannot(step, "run", PROLOG, status);
	return status == 0 ? 0 : step_fail(step, PROLOG " failed; the node's log says why");
}
