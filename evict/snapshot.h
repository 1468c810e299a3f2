/* What a set of files looks like at one moment. Taking it may hang with their file server. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct snapshot_file {
	char *path;
	ino_t inode;
	off_t size;
	int64_t modified_ns; /* since the epoch */
	bool has_writer;     /* snapshot_find_writers() sets this */
};

/* It starts zeroed, and is sorted by path. */
struct snapshot {
	struct snapshot_file *files;
	size_t count;
};

#define auto_snapshot __attribute__((cleanup(snapshot_free)))

/* Replace SNAPSHOT by the regular files that the glob PATTERN matches, or that lie below a match.
 */
void snapshot_take(struct snapshot *snapshot, const char *pattern);

/* Mark the files that a process on this host has open for writing. */
void snapshot_find_writers(struct snapshot *snapshot);

/* The file with that PATH, or NULL. */
const struct snapshot_file *snapshot_find(const struct snapshot *snapshot, const char *path);

/* Whether FILE, from another snapshot, is in SNAPSHOT and is the same there. */
bool snapshot_holds(const struct snapshot *snapshot, const struct snapshot_file *file);

void snapshot_free(struct snapshot *snapshot);

/* Now, on the clock of modified_ns. */
int64_t snapshot_now_ns(void);
