/*
 * stuck-mount FOLDER: mount on FOLDER a FUSE file system that never answers, and print the pid of
 * its server. Whoever looks inside waits, until killed. Killing the server leaves a stale mount,
 * where every call fails with ENOTCONN.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

static void serve_nothing(void)
{
	if (setsid() < 0)
		err(1, "setsid");
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		(void)close(fd);
	for (;;)
		(void)pause();
}

int main(int argc, char **argv)
{
	char options[128];

	if (argc != 2)
		errx(2, "usage: stuck-mount FOLDER");

	int device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	if (device < 0)
		err(1, "/dev/fuse");
	(void)snprintf(options, sizeof(options),
		       "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", device);
	if (mount("stuck", argv[1], "fuse.stuck", 0, options) < 0)
		err(1, "%s", argv[1]);

	pid_t server = fork();
	if (server < 0)
		err(1, "fork");
	if (server == 0)
		serve_nothing();
	printf("%d\n", server);
	return 0;
}
