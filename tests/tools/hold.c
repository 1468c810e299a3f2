/*
 * hold HOW FILE: hold FILE in a way that /proc/PID/fd does not show, print "held", and sleep.
 *
 *   headless   a thread has it open, and the main thread has ended
 *   unshared   a thread with its own table of descriptors has it open
 *   mapped     it is mapped, and its descriptor is closed
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *hold(void *data)
{
	char **argv = data;

	if (strcmp(argv[1], "unshared") == 0 && unshare(CLONE_FILES) < 0)
		err(1, "unshare");

	int fd = open(argv[2], O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		err(1, "%s", argv[2]);
	if (strcmp(argv[1], "mapped") == 0 &&
	    (mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED || close(fd) < 0))
		err(1, "mmap");
	(void)dprintf(STDOUT_FILENO, "held\n");
	for (;;)
		(void)pause();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 3)
		errx(2, "usage: hold headless|unshared|mapped FILE");
	if (pthread_create(&thread, NULL, hold, argv) != 0)
		errx(1, "cannot start a thread");
	if (strcmp(argv[1], "headless") == 0)
		pthread_exit(NULL);
	return pthread_join(thread, NULL);
}
