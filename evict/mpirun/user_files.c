#include "evict/mpirun/user_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "sys/child.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	REMOVAL_TIMEOUT_MS = 1000,
};

static int copy_contents(int from, int to)
{
	char buffer[1 << 16];

	for (;;) {
		ssize_t length = read(from, buffer, sizeof(buffer));
		if (length <= 0)
			return length < 0 ? -errno : 0;

		int rc = file_write_all(to, buffer, (size_t)length);
		if (rc < 0)
			return rc;
	}
}

/* Copy the regular file SOURCE to a new file NAME in DIR_FD. A failure leaves nothing behind. */
static int copy_file(const char *source, int dir_fd, const char *name)
{
	struct stat status;

	auto_close int from = open(source, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (from < 0 || fstat(from, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -EMEDIUMTYPE;

	mode_t mode = status.st_mode & 0755;
	int to = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (to < 0)
		return -errno;

	int rc = copy_contents(from, to);
	/* NFS reports a full disk only now. */
	if (close(to) < 0 && rc == 0)
		rc = -errno;
	if (rc < 0)
		(void)unlinkat(dir_fd, name, 0);
	return rc;
}

static bool is_log_name(const char *name)
{
	size_t length = strlen(name);
	const char *ending = name + (length < 3 ? 0 : length - 3);

	return strcmp(ending, "out") == 0 || strcmp(ending, "err") == 0;
}

static int make_log_folder(const char *prefix)
{
	time_t now = time(NULL);
	struct tm local;
	char when[16];
	char name[NAME_MAX + 1];

	(void)strftime(when, sizeof(when), "%Y%m%d%H%M%S", localtime_r(&now, &local));
	if (text_format(name, sizeof(name), "%s.%s.log", prefix, when) < 0)
		return -ENAMETOOLONG;
	if (mkdir(name, 0777) < 0)
		return -errno;

	int fd = open(name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int logs_copy(const char *prefix)
{
	auto_closedir DIR *here = folder_open(AT_FDCWD, ".");
	if (!here)
		return -errno;

	auto_close int folder = make_log_folder(prefix);
	if (folder < 0)
		return folder;

	int first_error = 0;
	const char *name = NULL;
	while (folder_next(here, &name) > 0) {
		int rc = is_log_name(name) ? copy_file(name, folder, name) : 0;
		if (rc < 0 && rc != -EMEDIUMTYPE && rc != -ENOENT && first_error == 0)
			first_error = rc;
	}
	return first_error;
}

static int name_copy(struct executable *executable, const char *job)
{
	const char *name = strrchr(executable->path, '/') + 1;

	return text_format(executable->copy, PATH_MAX, "%.*s.%.100s.%s",
			   (int)(name - executable->path), executable->path, name, job);
}

int executable_find(struct executable *executable, const char *name, const char *job)
{
	char on_path[PATH_MAX];

	if (!strchr(name, '/') && access(name, F_OK) < 0 &&
	    file_search_path(on_path, getenv("PATH"), name) == 0)
		name = on_path;
	if (!realpath(name, executable->path))
		return -errno;
	return file_is_executable(executable->path) ? name_copy(executable, job) : -ENOEXEC;
}

int executable_make_copy(const struct executable *executable)
{
	/* An attempt that was killed may have left one. */
	(void)unlink(executable->copy);

	int rc = copy_file(executable->path, AT_FDCWD, executable->copy);
	return rc == -EACCES || rc == -EROFS ? 0 : rc;
}

static int remove_file(void *path)
{
	return unlink(path) < 0 ? -errno : 0;
}

void executable_remove_copy(const struct executable *executable)
{
	(void)child_call(remove_file, (void *)executable->copy, deadline_in(REMOVAL_TIMEOUT_MS));
}

const char *executable_to_run(const struct executable *executable)
{
	struct stat status;

	/* In a folder that others can write, a file of that name may be another user's. */
	bool ours = lstat(executable->copy, &status) == 0 && status.st_uid == geteuid();
	return ours ? executable->copy : executable->path;
}
