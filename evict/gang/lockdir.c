#include "evict/gang/lockdir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "sys/scope.h"
#include "sys/text.h"

enum {
	FILE_FLAGS = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
	PATIENCE_MS = 250,
};

static const char *const names[] = { "member", "leader", "eviction", "failure" };

/* Parents get the user's umask, as from mkdir -p: other people's jobs may use them too. */
static int make_folder(const char *path)
{
	char parent[PATH_MAX];

	if (mkdir(path, 0700) == 0 || errno == EEXIST)
		return 0;
	if (errno != ENOENT)
		return -errno;

	(void)text_copy(parent, sizeof(parent), path);
	for (char *slash = strchr(parent + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (access(parent, F_OK) < 0 && mkdir(parent, 0777) < 0 && errno != EEXIST)
			return -errno;
		*slash = '/';
	}
	return mkdir(path, 0700) == 0 || errno == EEXIST ? 0 : -errno;
}

int lockdir_open(const char *path, enum lockdir_mode mode)
{
	int rc = mode == LOCKDIR_CREATE ? make_folder(path) : 0;
	if (rc < 0)
		return rc;

	struct stat folder;
	auto_close int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &folder) < 0)
		return -errno;
	if (folder.st_uid != geteuid())
		return -EPERM;
	if (mode == LOCKDIR_CREATE && (folder.st_mode & 077) && fchmod(fd, 0700) < 0)
		return -errno;
	return take_fd(&fd);
}

char *lockdir_name(char buffer[static LOCKDIR_NAME_MAX], enum lockfile_kind kind, int rank)
{
	(void)text_copy(buffer, LOCKDIR_NAME_MAX, names[kind]);
	if (kind == LOCKFILE_MEMBER)
		(void)text_append(buffer, LOCKDIR_NAME_MAX, ".%d", rank);
	return buffer;
}

static int open_own_file(int dir_fd, const char *name, int flags, enum lockdir_mode mode,
			 struct stat *file)
{
	flags |= FILE_FLAGS | (mode == LOCKDIR_CREATE ? O_CREAT : 0);
	auto_close int fd = openat(dir_fd, name, flags, 0600);
	if (fd < 0 || fstat(fd, file) < 0)
		return errno == ELOOP || errno == ENXIO || errno == EISDIR ? -EPERM : -errno;
	return S_ISREG(file->st_mode) && file->st_uid == geteuid() ? take_fd(&fd) : -EPERM;
}

int lockdir_read(int dir_fd, enum lockfile_kind kind, int rank, enum lockdir_mode mode,
		 struct lockfile *file)
{
	struct record record;
	struct stat found;

	*file = (struct lockfile){ 0 };
	auto_close int fd = open_own_file(dir_fd, LOCKDIR_NAME(kind, rank), O_RDONLY, mode, &found);
	if (fd < 0)
		return fd;

	ssize_t length = read(fd, record.text, LOCKFILE_BYTES + 1);
	if (length < 0)
		return -errno;
	record.length = (size_t)length;
	return lockfile_parse(&record, kind, file);
}

bool lockdir_answered(int rc)
{
	return rc == 0 || rc == -ENODATA || rc == -EBADMSG || rc == -ENOMSG || rc == -EFBIG ||
	       rc == -EPROTONOSUPPORT || rc == -EPERM;
}

int lockdir_read_whole(int dir_fd, enum lockfile_kind kind, int rank, struct lockfile *file)
{
	struct deadline deadline = deadline_in(PATIENCE_MS);
	int64_t pause_us = 0;
	int rc;

	do
		rc = lockdir_read(dir_fd, kind, rank, LOCKDIR_EXISTING, file);
	while (rc == -EBADMSG && deadline_pause(deadline, &pause_us));
	return rc;
}

int lockdir_write(int dir_fd, enum lockfile_kind kind, enum lockdir_mode mode,
		  const struct lockfile *file)
{
	struct record record;
	int rc = lockfile_format(&record, kind, file);
	if (rc < 0)
		return rc;

	struct stat found = { 0 };
	auto_close int fd =
		open_own_file(dir_fd, LOCKDIR_NAME(kind, file->rank), O_WRONLY, mode, &found);
	if (fd < 0)
		return fd;
	if (found.st_size > LOCKFILE_BYTES && ftruncate(fd, LOCKFILE_BYTES) < 0)
		return -errno;
	rc = file_write_all(fd, record.text, record.length);
	/* NFS sends the data, and reports a full disk, on close. */
	return close(take_fd(&fd)) < 0 ? -errno : rc;
}

int lockdir_lock(int dir_fd, enum lockfile_kind kind, int64_t token, int term)
{
	char name[LOCKDIR_NAME_MAX];

	(void)text_format(name, sizeof(name), "%s.%" PRId64 ".%d.lock", names[kind], token, term);
	auto_close int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return fd < 0 ? -errno : 0;
}

int lockdir_post(int dir_fd, enum lockfile_kind kind, const struct lockfile *notice)
{
	/* If there is no room for the lock, two notices are better than none. */
	if (lockdir_lock(dir_fd, kind, notice->token, 0) == -EEXIST)
		return -EEXIST;
	return lockdir_write(dir_fd, kind, LOCKDIR_CREATE, notice);
}

int lockdir_request(int dir_fd, const struct eviction *eviction)
{
	struct lockfile leader;
	int rc = lockdir_read_whole(dir_fd, LOCKFILE_LEADER, 0, &leader);
	if (rc < 0)
		return rc;

	rc = lockdir_post(dir_fd, LOCKFILE_EVICTION,
			  &(struct lockfile){ .token = leader.token, .eviction = *eviction });
	return rc == -EEXIST ? 0 : rc;
}

static int remove_once(const char *path)
{
	auto_close int fd = lockdir_open(path, LOCKDIR_EXISTING);
	if (fd < 0)
		return fd;
	auto_closedir DIR *dir = folder_open(fd, ".");
	if (!dir)
		return -errno;

	const char *name = NULL;
	while (folder_next(dir, &name) > 0)
		(void)unlinkat(fd, name, 0);
	return rmdir(path) < 0 ? -errno : 0;
}

int lockdir_remove(const char *path)
{
	struct deadline deadline = deadline_in(PATIENCE_MS);
	int64_t pause_us = 0;
	int rc;

	/* On NFS the listing may be old, and a file that is open lives on under another name. */
	do
		rc = remove_once(path);
	while (rc == -ENOTEMPTY && deadline_pause(deadline, &pause_us));
	return rc == -ENOENT ? 0 : rc;
}

/* Its name alone could be a user's choice. */
static bool belongs_to(const char *path, const char *job)
{
	struct lockfile leader;
	auto_close int fd = lockdir_open(path, LOCKDIR_EXISTING);

	return fd >= 0 && lockdir_read(fd, LOCKFILE_LEADER, 0, LOCKDIR_EXISTING, &leader) == 0 &&
	       strcmp(leader.job, job) == 0;
}

void lockdir_remove_steps(const char *path, const char *job)
{
	char copy[PATH_MAX];
	char prefix[NAME_MAX + 1];
	char step[PATH_MAX];
	const char *name = NULL;

	(void)text_copy(copy, sizeof(copy), path);
	(void)text_format(prefix, sizeof(prefix), LOCKDIR_PREFIX "%s.", job);
	const char *parent = dirname(copy);
	auto_closedir DIR *dir = folder_open(AT_FDCWD, parent);
	while (dir && folder_next(dir, &name) > 0)
		if (text_after(name, prefix) &&
		    text_format(step, sizeof(step), "%s/%s", parent, name) == 0 &&
		    belongs_to(step, job))
			(void)lockdir_remove(step);
}

const char *lockdir_strerror(int error)
{
	switch (-error) {
	case EPERM:
		return "foreign: not this user's own, or not of the right type";
	case ENOMSG:
		return "foreign: not a lock file of this kind";
	case EFBIG:
		return "too large for a lock file";
	case ENODATA:
		return "not written yet";
	default:
		return record_strerror(error);
	}
}
