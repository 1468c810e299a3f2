#include "evict/snapshot.h"

#include <fcntl.h>
#include <fts.h>
#include <glob.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "sys/array.h"
#include "sys/file.h"
#include "sys/proc.h"
#include "sys/scope.h"

enum {
	FILES_MAX = 200000
};

static int64_t nanoseconds(struct timespec time)
{
	const int64_t ns_per_s = 1000000000;

	/* A file's owner can set any time at all. */
	if (time.tv_sec < 0 || time.tv_sec >= INT64_MAX / ns_per_s)
		return 0;
	return time.tv_sec * ns_per_s + time.tv_nsec;
}

int64_t snapshot_now_ns(void)
{
	struct timespec now;

	(void)clock_gettime(CLOCK_REALTIME, &now);
	return nanoseconds(now);
}

/* Opening a file or a folder makes NFS ask the server, which stat() does not. */
static int open_afresh(const char *path)
{
	return open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static void add_file(struct snapshot *snapshot, const char *path)
{
	struct stat status;
	auto_close int fd = open_afresh(path);
	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return;

	auto_free char *copy = strdup(path);
	struct snapshot_file *file = copy ? array_push(snapshot->files, snapshot->count) : NULL;
	if (file)
		*file = (struct snapshot_file){ take_pointer(copy), status.st_ino, status.st_size,
						nanoseconds(status.st_mtim), false };
}

static void add_trees(struct snapshot *snapshot, char *const roots[])
{
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	if (!walk)
		return;

	for (FTSENT *entry; snapshot->count < FILES_MAX && (entry = fts_read(walk));)
		if (entry->fts_info == FTS_F)
			add_file(snapshot, entry->fts_path);
	(void)fts_close(walk);
}

static int by_path(const void *one, const void *other)
{
	return strcmp(((const struct snapshot_file *)one)->path,
		      ((const struct snapshot_file *)other)->path);
}

void snapshot_take(struct snapshot *snapshot, const char *pattern)
{
	auto_free char *literal = strdup(pattern);
	auto_free char *folder = strdup(pattern);
	glob_t matches = { 0 };

	snapshot_free(snapshot);
	if (!literal || !folder)
		return;

	/* An NFS client remembers that a name was missing until it sees that the folder changed. */
	int folder_fd = open_afresh(dirname(folder));
	close_fdp(&folder_fd);

	/* A pattern that matches nothing may be the very name of a file, such as "run[1]". */
	bool matched = glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &matches) == 0;
	add_trees(snapshot, matched ? matches.gl_pathv : (char *[]){ literal, NULL });
	globfree(&matches);
	if (snapshot->count > 0)
		qsort(snapshot->files, snapshot->count, sizeof(*snapshot->files), by_path);
}

/* PATHS has the real path of each file. One that is found is spoilt, to be found only once. */
static void mark_open_files(struct snapshot *snapshot, const struct strings *paths, pid_t pid)
{
	auto_close int fd = proc_open(pid);
	const char *found;

	while (fd >= 0 && (found = proc_find_open_file(fd, paths->items, paths->count, S_IWUSR))) {
		for (size_t i = 0; i < paths->count; i++) {
			if (paths->items[i] == found) {
				snapshot->files[i].has_writer = true;
				paths->items[i][0] = '?';
			}
		}
	}
}

void snapshot_find_writers(struct snapshot *snapshot)
{
	auto_strings struct strings paths = { 0 };
	auto_pids struct pids pids = { 0 };
	int rc = snapshot->count > 0 ? proc_list(&pids) : 0;

	for (size_t i = 0; rc == 0 && i < snapshot->count; i++) {
		auto_free char *resolved = realpath(snapshot->files[i].path, NULL);
		rc = strings_add(&paths, resolved ?: "?");
	}
	/* If writers cannot be looked for, any file may have one. */
	for (size_t i = 0; i < snapshot->count; i++)
		snapshot->files[i].has_writer = rc < 0;
	for (size_t i = 0; rc == 0 && i < pids.count; i++)
		mark_open_files(snapshot, &paths, pids.items[i]);
}

const struct snapshot_file *snapshot_find(const struct snapshot *snapshot, const char *path)
{
	const struct snapshot_file key = { .path = (char *)path };

	if (snapshot->count == 0)
		return NULL;
	return bsearch(&key, snapshot->files, snapshot->count, sizeof(key), by_path);
}

bool snapshot_holds(const struct snapshot *snapshot, const struct snapshot_file *file)
{
	const struct snapshot_file *held = snapshot_find(snapshot, file->path);

	return held && held->inode == file->inode && held->size == file->size &&
	       held->modified_ns == file->modified_ns;
}

void snapshot_free(struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->count; i++)
		free(snapshot->files[i].path);
	free(snapshot->files);
	*snapshot = (struct snapshot){ 0 };
}
