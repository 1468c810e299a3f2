#include "sys/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "sys/scope.h"
#include "sys/syscalls.h"
#include "sys/text.h"
#include "sys/units.h"

enum {
	READ_FLAGS = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
	FIRST_LOAD_BYTES = 4096
};

/* Read until BUFFER is full or the file ends. */
static ssize_t fill(int fd, char *buffer, size_t size)
{
	size_t used = 0;

	while (used < size) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer + used, size - used));
		if (got < 0)
			return -errno;
		if (got == 0)
			break;
		used += (size_t)got;
	}
	return (ssize_t)used;
}

ssize_t file_read(int dir_fd, const char *name, char *buffer, size_t size)
{
	buffer[0] = '\0';
	auto_close int fd = openat(dir_fd, name, READ_FLAGS);
	if (fd < 0)
		return -errno;

	ssize_t length = fill(fd, buffer, size);
	buffer[length < 0 ? 0 : MIN((size_t)length, size - 1)] = '\0';
	return length == (ssize_t)size ? -EFBIG : length;
}

ssize_t file_load_fd(int fd, size_t max_bytes, char **text)
{
	auto_free char *buffer = NULL;
	size_t used = 0;

	for (size_t size = FIRST_LOAD_BYTES; used <= max_bytes; size *= 2) {
		size = MIN(size, max_bytes + 1);
		char *grown = realloc(buffer, size);
		if (!grown)
			return -ENOMEM;
		buffer = grown;

		ssize_t got = fill(fd, buffer + used, size - used);
		if (got < 0)
			return got;
		used += (size_t)got;
		if (used < size) {
			buffer[used] = '\0';
			*text = take_pointer(buffer);
			return (ssize_t)used;
		}
	}
	return -EFBIG;
}

ssize_t file_load(int dir_fd, const char *name, size_t max_bytes, char **text)
{
	auto_close int fd = openat(dir_fd, name, READ_FLAGS);

	return fd < 0 ? -errno : file_load_fd(fd, max_bytes, text);
}

int file_write_all(int fd, const void *data, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t put =
			TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, length - done));
		if (put < 0)
			return -errno;
		done += (size_t)put;
	}
	return 0;
}

int file_write(int dir_fd, const char *name, const char *text)
{
	auto_close int fd = openat(dir_fd, name, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? -errno : file_write_all(fd, text, strlen(text));
}

static int write_new(int dir_fd, const char *name, const void *data, size_t length, mode_t mode,
		     enum file_durability durability)
{
	int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
	auto_close int fd = openat(dir_fd, name, flags, mode);
	/* An earlier process with our pid may have died here. */
	if (fd < 0 && errno == EEXIST && unlinkat(dir_fd, name, 0) == 0)
		fd = openat(dir_fd, name, flags, mode);
	if (fd < 0 || fchmod(fd, mode) < 0)
		return -errno;

	int rc = file_write_all(fd, data, length);
	if (rc < 0)
		return rc;
	if (durability == FILE_DURABLE && fsync(fd) < 0)
		return -errno;
	/* NFS reports a full disk only now. */
	return close(take_fd(&fd)) < 0 ? -errno : 0;
}

int file_replace(int dir_fd, const char *name, const void *data, size_t length, mode_t mode,
		 enum file_durability durability)
{
	char temporary[NAME_MAX + 1];
	(void)text_format(temporary, sizeof(temporary), ".%d.%.200s.tmp", getpid(), name);

	int rc = write_new(dir_fd, temporary, data, length, mode, durability);
	if (rc == 0 && renameat(dir_fd, temporary, dir_fd, name) < 0)
		rc = -errno;
	if (rc < 0) {
		(void)unlinkat(dir_fd, temporary, 0);
		return rc;
	}
	return durability == FILE_DURABLE && fsync(dir_fd) < 0 ? -errno : 0;
}

pid_t file_draft_writer(const char *name)
{
	char *end = NULL;
	long pid = name[0] == '.' ? strtol(name + 1, &end, 10) : 0;

	return pid > 0 && pid <= INT_MAX && *end == '.' ? (pid_t)pid : 0;
}

bool file_is_executable(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

int file_search_path(char path[static PATH_MAX], const char *folders, const char *name)
{
	for (const char *folder = folders ?: ""; *folder; folder += strspn(folder, ":")) {
		int length = (int)strcspn(folder, ":");

		if (length > 0 &&
		    text_format(path, PATH_MAX, "%.*s/%s", length, folder, name) == 0 &&
		    file_is_executable(path))
			return 0;
		folder += length;
	}
	return -ENOENT;
}

DIR *folder_open(int dir_fd, const char *name)
{
	auto_close int fd = openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (dir)
		(void)take_fd(&fd);
	return dir;
}

bool folder_is_empty(int fd)
{
	auto_closedir DIR *dir = folder_open(fd, ".");
	int entries = 0;

	while (dir && entries <= 2 && readdir(dir))
		entries++;
	return entries == 2;
}

int folder_next(DIR *dir, const char **name)
{
	for (;;) {
		errno = 0;
		const struct dirent *entry = readdir(dir);
		if (!entry)
			return -errno;
		if (entry->d_name[0] != '.') {
			*name = entry->d_name;
			return 1;
		}
	}
}

int folder_list(int dir_fd, const char *name, struct strings *names)
{
	auto_closedir DIR *dir = folder_open(dir_fd, name);
	const char *entry = NULL;
	int rc = dir ? 0 : -errno;

	while (dir && rc == 0 && (rc = folder_next(dir, &entry)) > 0)
		rc = strings_add(names, entry);
	return rc;
}

int folder_make_with_parents(const char *path, mode_t mode, mode_t parent_mode)
{
	char parent[PATH_MAX];

	if (mkdir(path, mode) == 0 || errno == EEXIST)
		return 0;
	if (errno != ENOENT || !path[0])
		return -errno;

	(void)text_copy(parent, sizeof(parent), path);
	for (char *slash = strchr(parent + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (access(parent, F_OK) < 0 && mkdir(parent, parent_mode) < 0 && errno != EEXIST)
			return -errno;
		*slash = '/';
	}
	return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : -errno;
}

void descriptors_close_from(int first)
{
	if (syscall(SYS_close_range, first, ~0U, 0) == 0)
		return;

	auto_closedir DIR *dir = folder_open(AT_FDCWD, "/proc/self/fd");
	const char *name = NULL;
	int64_t fd;
	while (dir && folder_next(dir, &name) > 0)
		if (number_parse(name, first, INT_MAX, &fd) == 0 && fd != dirfd(dir))
			(void)close((int)fd);
}
