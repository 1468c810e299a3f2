/* The contents of a gang's files. docs/lock-files.md describes them. */
#pragma once

#include "evict/gang/gang.h"
#include "sys/record.h"

enum {
	LOCKFILE_VERSION = 1,
	/* Every file has this size, so that a rewrite is one write and needs no new space. */
	LOCKFILE_BYTES = 1024,
};

enum lockfile_kind {
	LOCKFILE_MEMBER,
	LOCKFILE_LEADER,
	LOCKFILE_EVICTION,
	LOCKFILE_FAILURE,
};

/* The fields of all kinds. Each kind stores some, and the rest read as zero. */
struct lockfile {
	int64_t token;
	int64_t beat;
	int rank;
	char host[EVICTION_HOST_MAX];
	enum save_result save;
	int wait_status;
	struct eviction eviction;

	/* A member's. */
	enum member_state state;
	pid_t pid;
	bool left;
	int64_t cpu_ms;
	int64_t peak_kib;

	/* The leader's. */
	char job[JOB_NAME_MAX];
	int size;
	int attempt;
	int term;
	bool assembled;
	bool settled;
	bool resigned;
	struct eviction loss;
};

/* Fill RECORD with exactly LOCKFILE_BYTES. Returns 0 or -EFBIG. */
int lockfile_format(struct record *record, enum lockfile_kind kind, const struct lockfile *file);

/*
 * Take RECORD's bytes apart. Returns 0, -ENODATA for a file that nobody has written yet, -EFBIG, or
 * an error of record_parse(). FILE is zeroed on failure.
 */
int lockfile_parse(struct record *record, enum lockfile_kind kind, struct lockfile *file);

/* "running", "not-started". */
const char *member_state_name(enum member_state state);
