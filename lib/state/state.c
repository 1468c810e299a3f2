#include "state/state.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "sys/proc.h"
#include "sys/scope.h"

#define FLAGS STATE_RUNTIME "/marks"
#define LASTING(subfolder) TEXT(STATE_LASTING "/%s", (subfolder))
#define SPARE(subfolder) TEXT(STATE_RUNTIME "/%s", (subfolder))

enum {
	READABLE_BYTES = 80
};

/* Only root may enter our folders, but a missing /var/lib or /var/log is made for everybody. */
static int make_folder(const char *folder)
{
	int top_length = (int)(strstr(folder, "/tidynode") - folder) + (int)strlen("/tidynode");

	return folder_make_with_parents(TEXT("%.*s", top_length, folder), 0700, 0755)
		       ?: folder_make_with_parents(folder, 0700, 0700);
}

int state_open(const char *folder, enum state_access access)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;

	auto_close int fd = open(folder, flags);
	if (fd < 0 && errno == ENOENT && access == STATE_CREATE) {
		int rc = make_folder(folder);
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

int state_list(const char *folder, struct strings *names)
{
	auto_close int fd = state_open(folder, STATE_EXISTING);
	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;

	return folder_list(fd, ".", names);
}

void state_drop_drafts_of(const char *folder, const char *name)
{
	auto_closedir DIR *dir = folder_open(AT_FDCWD, folder);

	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		pid_t writer = file_draft_writer(entry->d_name);
		if (writer == 0 || !text_after(strchr(entry->d_name + 1, '.') + 1, name))
			continue;

		auto_close int proc_fd = proc_open(writer);
		if (proc_fd == -ESRCH)
			(void)unlinkat(dirfd(dir), entry->d_name, 0);
	}
}

void state_drop_drafts(void)
{
	static const char *const roots[] = { STATE_RUNTIME, STATE_LASTING };

	for (size_t root = 0; root < ARRAY_SIZE(roots); root++) {
		auto_strings struct strings subfolders = { 0 };
		if (state_list(roots[root], &subfolders) < 0)
			continue;

		state_drop_drafts_of(roots[root], "");
		for (size_t i = 0; i < subfolders.count; i++)
			state_drop_drafts_of(TEXT("%s/%s", roots[root], subfolders.items[i]), "");
	}
}

char *state_file_name(char buffer[static NAME_MAX + 1], const char *key)
{
	(void)text_copy(buffer, READABLE_BYTES, key);
	for (char *at = buffer; *at; at++)
		if (!isalnum((unsigned char)*at) && (*at != '.' || at == buffer))
			*at = '_';
	if (strcmp(buffer, key) != 0)
		(void)text_append(buffer, NAME_MAX + 1, "-%016" PRIx64, text_hash(key));
	return buffer;
}

int state_load_lasting(const char *subfolder, const char *key, struct record *record)
{
	const char *name = STATE_FILE_NAME(key);
	int rc = state_load(SPARE(subfolder), name, subfolder, STATE_LASTING_VERSION, record);

	if (rc == -ENOENT)
		rc = state_load(LASTING(subfolder), name, subfolder, STATE_LASTING_VERSION, record);
	return rc < 0 ? rc : 0;
}

int state_store_lasting(const char *subfolder, const char *key, const struct record *record)
{
	const char *name = STATE_FILE_NAME(key);
	struct record copy = *record; /* storing finishes a record */

	if (state_store(LASTING(subfolder), name, &copy, FILE_DURABLE) == 0)
		return state_remove(SPARE(subfolder), name);
	copy = *record;
	return state_store(SPARE(subfolder), name, &copy, FILE_CACHED);
}

int state_remove_lasting(const char *subfolder, const char *key)
{
	const char *name = STATE_FILE_NAME(key);
	int spare = state_remove(SPARE(subfolder), name);

	return state_remove(LASTING(subfolder), name) ?: spare;
}

int flag_set(const char *name)
{
	auto_close int dir_fd = state_open(FLAGS, STATE_CREATE);
	if (dir_fd < 0)
		return dir_fd;

	auto_close int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	return fd < 0 || futimens(fd, NULL) < 0 ? -errno : 0;
}

int flag_clear(const char *name)
{
	return state_remove(FLAGS, name);
}

static bool stat_flag(const char *name, struct stat *status)
{
	auto_close int dir_fd = state_open(FLAGS, STATE_EXISTING);

	return dir_fd >= 0 && fstatat(dir_fd, name, status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool flag_is_set(const char *name)
{
	struct stat status;

	return stat_flag(name, &status);
}

bool flag_is_fresh(const char *name, int64_t duration_ms)
{
	struct stat status;
	struct timespec now;

	if (!stat_flag(name, &status) || clock_gettime(CLOCK_REALTIME, &now) < 0)
		return false;

	/* A time in the future means that the clock was set back. */
	int64_t age_ms = (int64_t)(now.tv_sec - status.st_mtim.tv_sec) * 1000 +
			 (now.tv_nsec - status.st_mtim.tv_nsec) / 1000000;
	return age_ms >= 0 && age_ms < duration_ms;
}
