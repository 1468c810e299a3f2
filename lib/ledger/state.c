#include "ledger/state.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "sys/proc.h"
#include "sys/scope.h"
#include "sys/text.h"

static int make_with_parents(const char *folder)
{
	char path[PATH_MAX];
	int rc = text_format(path, sizeof(path), "%s/", folder);
	if (rc < 0)
		return rc;

	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		/* A missing /var/lib or /var/log is everybody's. */
		if (mkdir(path, strstr(path, "/tidynode") ? 0700 : 0755) < 0 && errno != EEXIST)
			return -errno;
		*slash = '/';
	}
	return 0;
}

int state_open(const char *folder, enum state_access access)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;

	auto_close int fd = open(folder, flags);
	if (fd < 0 && errno == ENOENT && access == STATE_CREATE) {
		int rc = make_with_parents(folder);
		if (rc < 0)
			return rc;
		fd = open(folder, flags);
	}

	struct stat status;
	if (fd < 0 || fstat(fd, &status) < 0)
		return -errno;
	if (status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)))
		return -EPERM;
	return take_fd(&fd);
}

int state_load(const char *folder, const char *name, const char *kind, int newest_version,
	       struct record *record)
{
	auto_close int fd = state_open(folder, STATE_EXISTING);

	return fd < 0 ? fd : record_read(record, fd, name, kind, newest_version);
}

int state_store(const char *folder, const char *name, struct record *record,
		enum file_durability durability)
{
	auto_close int fd = state_open(folder, STATE_CREATE);

	return fd < 0 ? fd : record_write(record, fd, name, durability);
}

int state_remove(const char *folder, const char *name)
{
	auto_close int fd = state_open(folder, STATE_EXISTING);
	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;

	return unlinkat(fd, name, 0) < 0 && errno != ENOENT ? -errno : 0;
}

int state_each(const char *folder, int (*visit)(int dir_fd, const char *name, void *data),
	       void *data)
{
	auto_close int fd = state_open(folder, STATE_EXISTING);
	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;

	auto_closedir DIR *dir = fdopendir(fd);
	if (!dir)
		return -errno;
	int dir_fd = take_fd(&fd);

	const char *name = NULL;
	int rc;
	while ((rc = folder_next(dir, &name)) > 0) {
		rc = visit(dir_fd, name, data);
		if (rc != 0)
			break;
	}
	return rc;
}

static int drop_drafts_in(int parent_fd, const char *name, void *data)
{
	auto_closedir DIR *dir = folder_open(parent_fd, name);

	(void)data;
	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		pid_t writer = file_draft_writer(entry->d_name);
		auto_close int proc_fd = writer > 0 ? proc_open(writer) : -1;
		if (proc_fd == -ESRCH)
			(void)unlinkat(dirfd(dir), entry->d_name, 0);
	}
	return 0;
}

void state_drop_drafts(void)
{
	static const char *const roots[] = { STATE_RUNTIME, STATE_LASTING };

	for (size_t index = 0; index < ARRAY_SIZE(roots); index++)
		if (state_each(roots[index], drop_drafts_in, NULL) == 0)
			(void)drop_drafts_in(AT_FDCWD, roots[index], NULL);
}
