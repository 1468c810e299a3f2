/*
 * A gang's folder and the files in it, which docs/lock-files.md describes.
 *
 * They are used only in the ways that NFS keeps coherent. A client remembers for up to a minute
 * that a name was missing, and which file a name led to; but it asks the server whenever it opens a
 * file or tries to create one. So a name that may be new is opened with O_CREAT, files are
 * rewritten in place and never replaced, and members learn things only from their contents.
 *
 * Failures are -errno.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "evict/eviction.h"
#include "sys/record.h"

#define LOCKDIR_PREFIX "tidynode-"

enum {
	LOCKDIR_NAME_MAX = 64,
	LOCKFILE_VERSION = 1,
	/* Every file has this size, so that a rewrite is one write and needs no new space. */
	LOCKFILE_BYTES = 1024,
};

enum member_state {
	MEMBER_NOT_STARTED,
	MEMBER_RUNNING,
	MEMBER_SAVING,
	/* In the states from here on a member is settled: nobody has to wait for it. */
	MEMBER_SAVED,
	MEMBER_EXITED,
	MEMBER_KILLED,
	MEMBER_LOST,
};

enum lockfile_kind {
	LOCKFILE_MEMBER,
	LOCKFILE_LEADER,
	LOCKFILE_EVICTION,
	LOCKFILE_FAILURE,
};

/* The fields of all kinds of file. Each kind stores some, and the rest read as zero. */
struct lockfile {
	int64_t token;
	int64_t beat;
	int rank;
	char host[EVICTION_HOST_MAX];
	enum checkpoint_result result;
	int wait_status;
	struct eviction eviction;

	/* Only a member's file has these. */
	enum member_state state;
	pid_t pid;
	bool left;
	int64_t cpu_ms;
	int64_t peak_kib;

	/* Only the leader's file has these. */
	char job[JOB_NAME_MAX];
	int size;
	int attempt;
	int term;
	bool assembled;
	bool settled;
	bool resigned;
	struct eviction loss;
};

/* What a file turned out to hold. */
enum lockfile_status {
	LOCKFILE_VALID,
	LOCKFILE_EMPTY, /* nobody has written it yet */
	LOCKFILE_TORN,	/* it is damaged, or the read met a write */
	LOCKFILE_TOO_LARGE,
	LOCKFILE_TOO_NEW,
	LOCKFILE_WRONG_KIND,
	LOCKFILE_NOT_OWNED, /* it is not a plain file of the caller's */
};

enum lockdir_mode {
	LOCKDIR_EXISTING,
	LOCKDIR_CREATE,
};

/* "running", "not-started". */
const char *member_state_name(enum member_state state);

/* Fill RECORD with exactly LOCKFILE_BYTES. Returns 0 or -EFBIG. */
int lockfile_format(struct record *record, enum lockfile_kind kind, const struct lockfile *file);

/* Parse RECORD's bytes. FILE is zeroed unless they are valid. */
enum lockfile_status lockfile_parse(struct record *record, enum lockfile_kind kind,
				    struct lockfile *file);

/*
 * Open the folder at PATH; with LOCKDIR_CREATE, make it and its parents first. Returns a descriptor
 * that the caller owns, or -EPERM if the folder is not the caller's.
 */
int lockdir_open(const char *path, enum lockdir_mode mode);

/* The name of a file of KIND. RANK counts only for a member's file. Returns BUFFER. */
char *lockdir_name(char buffer[static LOCKDIR_NAME_MAX], enum lockfile_kind kind, int rank);
#define LOCKDIR_NAME(kind, rank) lockdir_name((char[LOCKDIR_NAME_MAX]){ 0 }, (kind), (rank))

/*
 * Returns an enum lockfile_status if the file server has shown what the file is, and otherwise
 * -errno. FILE is zeroed unless it is valid.
 */
int lockdir_read(int dir_fd, enum lockfile_kind kind, int rank, enum lockdir_mode mode,
		 struct lockfile *file);

/* lockdir_read() for a caller that does not poll: a torn read is repeated for a short while. */
int lockdir_read_whole(int dir_fd, enum lockfile_kind kind, int rank, struct lockfile *file);

/* Fails with -EPERM if the name is not that of a plain file of the caller's. */
int lockdir_write(int dir_fd, enum lockfile_kind kind, enum lockdir_mode mode,
		  const struct lockfile *file);

/* Take the lock on KIND for an attempt, and for a leader's term. Only one caller ever gets 0. */
int lockdir_lock(int dir_fd, enum lockfile_kind kind, int64_t token, int term);

/*
 * Write NOTICE, an eviction or a failure. Fails with -EEXIST if another caller was first. After any
 * other failure the next caller may try.
 */
int lockdir_post(int dir_fd, enum lockfile_kind kind, const struct lockfile *notice);

/*
 * Evict a gang from outside it. Returns 0, also if it is being evicted already. Otherwise it
 * returns -errno, or the enum lockfile_status of a leader's file that is not valid.
 */
int lockdir_evict(int dir_fd, const struct eviction *eviction);

/* Remove the folder at PATH with its plain files. */
int lockdir_remove(const char *path);

/* Remove the folders of JOB's steps, which lie beside the one at PATH. */
void lockdir_remove_steps(const char *path, const char *job);

/* Plain words for a result other than 0 of the functions above. */
const char *lockdir_strerror(int result);
