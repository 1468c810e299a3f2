/*
 * Linked into the example application with --wrap=sigaction. It prints a line for each checkpoint
 * signal, and makes the exit slow, so that a second signal or an early kill would be seen.
 */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	EXIT_US = 50000
};

int real_sigaction(int number, const struct sigaction *action,
		   struct sigaction *old) __asm__("__real_sigaction");
int wrap_sigaction(int number, const struct sigaction *action,
		   struct sigaction *old) __asm__("__wrap_sigaction");

static void (*handler)(int number);

static void note_signal(int number)
{
	static const char line[] = "got a signal\n";

	if (write(STDOUT_FILENO, line, sizeof(line) - 1) > 0)
		handler(number);
}

/* What the application has printed since its start is still in the buffer. */
static void linger(void)
{
	(void)usleep(EXIT_US);
}

int wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	handler = action->sa_handler;
	(void)atexit(linger);
	return real_sigaction(number, &(struct sigaction){ .sa_handler = note_signal }, old);
}
