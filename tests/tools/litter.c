/*
 * Leave things behind, in bulk or of a stubborn kind. Returns once they are all there.
 *
 *   litter files COUNT PER_FOLDER   empty files, in numbered folders of the current one
 *   litter chain DEPTH              nested folders named d, with a file f in each
 *   litter ipc COUNT                of each System V kind
 *   litter sleepers COUNT           processes; these and those below ignore SIGTERM
 *   litter hopper                   one that keeps forking and exiting
 *   litter bomb                     one that forks whenever it may; set a limit first
 *   litter headless                 one whose main thread has ended
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/msg.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "sys/scope.h"
#include "sys/text.h"

static void make_file(const char *name)
{
	auto_close int fd = open(name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0)
		err(1, "%s", name);
}

static void make_and_enter(const char *name)
{
	if (mkdir(name, 0700) < 0 || chdir(name) < 0)
		err(1, "%s", name);
}

static void make_files(long count, long per_folder)
{
	char name[32];

	for (long i = 0; i < count; i++) {
		(void)text_format(name, sizeof(name), "%s%ld", i == 0 ? "" : "../", i / per_folder);
		if (i % per_folder == 0)
			make_and_enter(name);
		(void)text_format(name, sizeof(name), "file-%ld", i);
		make_file(name);
	}
}

static void make_chain(long depth)
{
	for (long i = 0; i < depth; i++) {
		make_and_enter("d");
		make_file("f");
	}
}

static void make_ipc(long count)
{
	for (long i = 0; i < count; i++)
		if (shmget(IPC_PRIVATE, 4096, 0600) < 0 || semget(IPC_PRIVATE, 1, 0600) < 0 ||
		    msgget(IPC_PRIVATE, 0600) < 0)
			err(1, "object %ld", i);
}

static void *sleep_for_ever(void *unused)
{
	for (;;)
		(void)pause();
	return unused;
}

static void *hop(void *unused)
{
	for (;; (void)setsid())
		if (fork() > 0)
			_exit(0);
	return unused;
}

static void *multiply(void *unused)
{
	for (;;)
		if (fork() < 0)
			(void)usleep(1000);
	return unused;
}

static void *lose_head(void *unused)
{
	pthread_t thread;

	(void)pthread_create(&thread, NULL, sleep_for_ever, NULL);
	pthread_exit(unused);
}

static void start(long count, void *(*run)(void *))
{
	(void)signal(SIGTERM, SIG_IGN);
	(void)signal(SIGCHLD, SIG_IGN);
	for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++)
		(void)close(fd);
	for (long i = 0; i < count; i++) {
		pid_t pid = fork();
		if (pid < 0)
			err(1, "fork");
		if (pid == 0 && close(STDERR_FILENO) == 0)
			(void)run(NULL);
	}
}

static bool is_limited(void)
{
	struct rlimit limit;

	return getuid() != 0 && getrlimit(RLIMIT_NPROC, &limit) == 0 && limit.rlim_cur <= 1000;
}

int main(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "";
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	long per_folder = argc > 3 ? strtol(argv[3], NULL, 10) : 0;

	if (strcmp(kind, "files") == 0 && per_folder > 0)
		make_files(count, per_folder);
	else if (strcmp(kind, "chain") == 0)
		make_chain(count);
	else if (strcmp(kind, "ipc") == 0)
		make_ipc(count);
	else if (strcmp(kind, "sleepers") == 0)
		start(count, sleep_for_ever);
	else if (strcmp(kind, "hopper") == 0)
		start(1, hop);
	else if (strcmp(kind, "bomb") == 0 && is_limited())
		start(1, multiply);
	else if (strcmp(kind, "headless") == 0)
		start(1, lose_head);
	else
		errx(2, "see tests/tools/litter.c for the usage");
	return 0;
}
