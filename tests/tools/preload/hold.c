/* Preloaded into a real application, this holds it in the middle of its work without using the
 * processor, so that it cannot finish before a test has evicted it.
 *
 * A program that matches $HOLD_PROGRAM counts its calls of fflush(), or, if $HOLD_TEXT is set, its
 * writes of that text. At the $HOLD_AT-th it makes the file $HOLD_MARK and waits: for a file that
 * matches $HOLD_UNTIL if that is set, or else for a signal. If the mark exists already, it does not
 * wait.
 */
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool make_mark(void)
{
	const char *mark = getenv("HOLD_MARK");

	return mark && mknod(mark, S_IFREG | 0644, 0) == 0;
}

static void wait_for_file(const char *pattern)
{
	glob_t found;

	if (!make_mark())
		return;
	while (glob(pattern, 0, NULL, &found) != 0)
		usleep(20000);
	globfree(&found);
}

static void wait_for_signal(void)
{
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	if (make_mark())
		sigsuspend(&before);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

static void count_output(void)
{
	static long count;
	const char *program = getenv("HOLD_PROGRAM"), *at = getenv("HOLD_AT");
	const char *until = getenv("HOLD_UNTIL");

	if (!program || !at || fnmatch(program, program_invocation_short_name, 0) != 0)
		return;
	if (++count != strtol(at, NULL, 10))
		return;
	if (until)
		wait_for_file(until);
	else
		wait_for_signal();
}

int fflush(FILE *stream)
{
	if (!getenv("HOLD_TEXT"))
		count_output();
	if (!stream)
		return fflush_unlocked(NULL);
	flockfile(stream);
	int rc = fflush_unlocked(stream);
	funlockfile(stream);
	return rc;
}

/* Fortran count its standard output with this. */
ssize_t write(int fd, const void *buf, size_t n)
{
	const char *text = getenv("HOLD_TEXT");

	if (text && memmem(buf, n, text, strlen(text)))
		count_output();
	return syscall(SYS_write, fd, buf, n);
}

/* The other MPI ranks poll while they wait for the one that is held. */
int sched_yield(void)
{
	return usleep(200);
}
