/* syslog-sink SOCKET FILE: a syslog daemon that appends each message to FILE as it was sent. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static int listen_on(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	(void)snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    chmod(path, 0666) < 0)
		err(1, "%s", path);
	return fd;
}

int main(int argc, char **argv)
{
	static char message[65536];

	if (argc != 3)
		errx(2, "usage: syslog-sink SOCKET FILE");

	int source = listen_on(argv[1]);
	int file = open(argv[2], O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
	if (file < 0 || daemon(0, 0) < 0)
		err(1, "%s", argv[2]);

	for (;;) {
		ssize_t length = recv(source, message, sizeof(message) - 1, 0);
		if (length < 0)
			return 1;
		message[length] = '\n';
		if (write(file, message, (size_t)length + 1) < 0)
			return 1;
	}
}
