#include "evict/watcher.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "sys/file.h"
#include "sys/proc.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	FIRST_LOOK_PATIENCE_MS = 200,
	FIRST_LOOK_ROUNDS = 10,
	LOOK_MS = 25,
	/* A periodic save may end just as the one that we asked for begins. */
	QUIET_MS = 200,
};

static void expand(char path[static PATH_MAX], const char *pattern, int rank)
{
	path[0] = '\0';
	for (const char *mark; (mark = strstr(pattern, "%r")); pattern = mark + strlen("%r"))
		(void)text_append(path, PATH_MAX, "%.*s%d", (int)(mark - pattern), pattern, rank);
	(void)text_append(path, PATH_MAX, "%s", pattern);
}

/* Opening makes NFS ask the server. A file that is missing gives inode 0. */
static struct stat look_at(const char *path)
{
	struct stat file = { 0 };
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &file) < 0)
		file.st_ino = 0;
	return file;
}

static bool is_same(const struct stat *one, const struct stat *other)
{
	return one->st_ino == other->st_ino && one->st_size == other->st_size &&
	       one->st_mtim.tv_sec == other->st_mtim.tv_sec &&
	       one->st_mtim.tv_nsec == other->st_mtim.tv_nsec;
}

/* By name, as following another process's descriptor could lead into a dead mount. */
static bool writes_to(pid_t pid, const char *path)
{
	auto_close int proc_fd = proc_open(pid);
	auto_closedir DIR *fds = proc_fd < 0 ? NULL : folder_open(proc_fd, "fd");
	const char *name = NULL;
	char target[PATH_MAX];
	struct stat link;

	while (fds && folder_next(fds, &name) > 0) {
		ssize_t length = readlinkat(dirfd(fds), name, target, sizeof(target) - 1);
		target[MAX(length, 0)] = '\0';
		if (strcmp(target, path) == 0 &&
		    fstatat(dirfd(fds), name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
		    (link.st_mode & S_IWUSR))
			return true;
	}
	return false;
}

static bool has_writer(const char *path)
{
	auto_free char *resolved = realpath(path, NULL);
	auto_closedir DIR *proc = folder_open(AT_FDCWD, "/proc");

	if (!resolved || !proc)
		return true;
	for (pid_t pid; (pid = proc_next(proc)) > 0;)
		if (writes_to(pid, resolved))
			return true;
	return false;
}

static void watch(const char *path, const struct stat *before)
{
	for (;;) {
		const struct stat changed = look_at(path);
		if (changed.st_ino == 0 || is_same(&changed, before)) {
			(void)poll(NULL, 0, LOOK_MS);
			continue;
		}
		(void)poll(NULL, 0, QUIET_MS);
		if (has_writer(path))
			continue;
		const struct stat still = look_at(path);
		if (is_same(&still, &changed))
			return;
	}
}

/* A watcher that is stuck on the file's server is not waited for; one that wants the CPU is. */
static void await_first_look(pid_t pid, int closed_fd)
{
	struct proc_status status = { .state = 'R' };
	auto_close int proc_fd = proc_open(pid);

	for (int round = 0; round < FIRST_LOOK_ROUNDS && status.state == 'R'; round++)
		if (poll(&(struct pollfd){ .fd = closed_fd }, 1, FIRST_LOOK_PATIENCE_MS) != 0 ||
		    proc_status_read(proc_fd, &status) < 0)
			return;
}

pid_t watcher_start(const char *pattern, int rank)
{
	char path[PATH_MAX];
	int ends[2];

	expand(path, pattern, rank);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	auto_close int reader = ends[0];
	auto_close int writer = ends[1];

	pid_t pid = fork();
	if (pid < 0)
		return -errno;
	if (pid == 0) {
		(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
		const struct stat before = look_at(path);
		descriptors_close_from(STDIN_FILENO);
		watch(path, &before);
		_exit(EXIT_SUCCESS);
	}
	close_fdp(&writer);
	await_first_look(pid, reader);
	return pid;
}
