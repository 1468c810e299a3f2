#include "ledger/stepd.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "sys/file.h"
#include "sys/proc.h"
#include "sys/scope.h"
#include "sys/text.h"

uint32_t stepd_job_id(const char *socket_name)
{
	const char *underscore = strrchr(socket_name, '_');
	if (!underscore || !isdigit((unsigned char)underscore[1]))
		return 0;

	char *end;
	unsigned long long id = strtoull(underscore + 1, &end, 10);
	return end[0] == '.' && isdigit((unsigned char)end[1]) && id <= UINT32_MAX ? (uint32_t)id
										   : 0;
}

int stepd_each(const char *spool, int (*visit)(const struct stepd *stepd, void *data), void *data)
{
	auto_closedir DIR *dir = folder_open(AT_FDCWD, spool);
	if (!dir)
		return -errno;

	struct stepd stepd = { .spool_fd = dirfd(dir) };
	int rc;
	while ((rc = folder_next(dir, &stepd.socket_name)) > 0) {
		stepd.job_id = stepd_job_id(stepd.socket_name);
		rc = stepd.job_id ? visit(&stepd, data) : 0;
		if (rc != 0)
			break;
	}
	return rc;
}

static int64_t peer_started_ms(int socket_fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);
	struct proc_stat stat;

	if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return INT64_MAX;

	auto_close int proc_fd = proc_open(peer.pid);
	return proc_fd < 0 || proc_stat_read(proc_fd, &stat) < 0 ? INT64_MAX : stat.started_ms;
}

int64_t stepd_started_ms(const struct stepd *stepd)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	/* Without NONBLOCK a stopped daemon, whose backlog fills, would hold us. */
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || text_format(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s",
				  stepd->spool_fd, stepd->socket_name) < 0)
		return INT64_MAX;

	if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0)
		return peer_started_ms(fd);
	return errno == ECONNREFUSED || errno == ENOENT ? -ESRCH : INT64_MAX;
}
