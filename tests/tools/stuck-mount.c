/*
 * stuck-mount [--unkillable] FOLDER: mount on FOLDER a FUSE file system that never answers, and
 * print the pid of its server. Whoever looks inside waits, until killed; or with --unkillable, in
 * state D for as long as the server lives. Killing the server leaves a stale mount, where every
 * call fails with ENOTCONN.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

/* The kernel lets nobody be killed whose request the server has read. */
static void swallow_request(int device)
{
	static union {
		struct fuse_in_header header;
		char bytes[1 << 16];
	} request;
	struct {
		struct fuse_out_header header;
		struct fuse_init_out init;
	} reply = { .header.len = sizeof(reply),
		    .init = { .major = FUSE_KERNEL_VERSION, .minor = FUSE_KERNEL_MINOR_VERSION } };

	if (read(device, &request, sizeof(request)) < 0)
		_exit(1);
	reply.header.unique = request.header.unique;
	if (request.header.opcode == FUSE_INIT && write(device, &reply, sizeof(reply)) < 0)
		_exit(1);
}

static void serve_nothing(int device, bool unkillable)
{
	if (setsid() < 0)
		err(1, "setsid");
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		(void)close(fd);
	for (;;) {
		if (unkillable)
			swallow_request(device);
		else
			(void)pause();
	}
}

int main(int argc, char **argv)
{
	char options[128];

	bool unkillable = argc == 3 && strcmp(argv[1], "--unkillable") == 0;
	if (argc != 2 && !unkillable)
		errx(2, "usage: stuck-mount [--unkillable] FOLDER");

	int device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	if (device < 0)
		err(1, "/dev/fuse");
	(void)snprintf(options, sizeof(options),
		       "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", device);
	if (mount("stuck", argv[argc - 1], "fuse.stuck", 0, options) < 0)
		err(1, "%s", argv[argc - 1]);

	pid_t server = fork();
	if (server < 0)
		err(1, "fork");
	if (server == 0)
		serve_nothing(device, unkillable);
	printf("%d\n", server);
	return 0;
}
