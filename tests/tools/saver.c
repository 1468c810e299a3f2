/*
 * saver NAME [catch|signalfd|sigwait|term|linger|idle]: an application for the eviction tests. It
 * appends what happens to NAME.log, and files in its working folder steer it:
 *
 *	NAME.late	while this exists, it has no handler
 *	NAME.hold	while this exists, a save goes on
 *	NAME.code	its exit code after a save, if not 0
 *	NAME.end	it exits now, with the code in this file
 *
 * "term" saves on SIGTERM, "linger" runs on after its save, and "idle" looks at no file until it is
 * signalled.
 */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <time.h>

#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	LOOK_MS = 20
};

static const char *name;
static int log_fd;
static volatile sig_atomic_t signals;

static const char *path_of(const char *suffix)
{
	static char path[PATH_MAX];

	(void)text_format(path, sizeof(path), "%s.%s", name, suffix);
	return path;
}

static int code_in(const char *suffix, int otherwise)
{
	char text[16];

	return file_read(AT_FDCWD, path_of(suffix), text, sizeof(text)) > 0
		       ? (int)strtol(text, NULL, 10)
		       : otherwise;
}

static void note(const char *line)
{
	(void)!write(log_fd, line, strlen(line));
}

static void count_signal(int number)
{
	(void)number;
	signals++;
	note("signal\n");
}

static void wait_while(const char *suffix)
{
	while (access(path_of(suffix), F_OK) == 0)
		(void)poll(NULL, 0, LOOK_MS);
}

static void await_signal(const char *how, const sigset_t *set)
{
	struct signalfd_siginfo info;
	sigset_t none = { 0 };

	if (strcmp(how, "sigwait") == 0)
		count_signal(sigwaitinfo(set, NULL));
	else if (strcmp(how, "idle") == 0)
		(void)sigsuspend(&none);
	else if (strcmp(how, "signalfd") == 0 &&
		 read(signalfd(-1, set, 0), &info, sizeof(info)) > 0)
		count_signal(0);

	while (signals == 0) {
		int code = code_in("end", -1);
		if (code >= 0)
			exit(code);
		(void)poll(NULL, 0, LOOK_MS);
	}
}

int main(int argc, char *argv[])
{
	const char *how = argc > 2 ? argv[2] : "catch";
	int number = strcmp(how, "term") == 0 ? SIGTERM : SIGUSR1;
	struct timespec now;
	sigset_t set = { 0 };

	name = argc > 1 ? argv[1] : "saver";
	log_fd = open(path_of("log"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
	(void)dprintf(log_fd, "started %d\n", getpid());
	wait_while("late");

	(void)sigaddset(&set, number);
	if (text_after(how, "sig") || strcmp(how, "idle") == 0)
		(void)sigprocmask(SIG_BLOCK, &set, NULL);
	if (!text_after(how, "sig"))
		(void)signal(number, count_signal);
	note("ready\n");
	await_signal(how, &set);

	(void)clock_gettime(CLOCK_REALTIME, &now);
	(void)dprintf(log_fd, "saving %lld.%06ld\n", (long long)now.tv_sec, now.tv_nsec / 1000);
	wait_while("hold");
	puts("the application's last words");
	(void)fflush(stdout);
	note("saved\n");
	while (strcmp(how, "linger") == 0)
		(void)pause();
	return code_in("code", 0);
}
