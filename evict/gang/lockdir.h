/*
 * A gang's folder, used in the ways that NFS keeps coherent. A client remembers for up to a minute
 * that a name was missing, and which file a name led to; but it asks the server whenever it opens a
 * file or tries to create one. So a name that may be new is opened with O_CREAT, files are
 * rewritten in place and never replaced, and news travels only in their contents. Failures are
 * -errno.
 */
#pragma once

#include "evict/gang/lockfile.h"

#define LOCKDIR_PREFIX "tidynode-"

enum lockdir_mode {
	LOCKDIR_EXISTING,
	LOCKDIR_CREATE,
};

enum {
	LOCKDIR_NAME_MAX = 64
};

/*
 * Open the folder at PATH; with LOCKDIR_CREATE, make it and its parents first. Returns a descriptor
 * that the caller owns, or -EPERM if the folder is not the caller's.
 */
int lockdir_open(const char *path, enum lockdir_mode mode);

/* The name of a file of KIND. RANK counts only for a member's. Returns BUFFER. */
char *lockdir_name(char buffer[static LOCKDIR_NAME_MAX], enum lockfile_kind kind, int rank);
#define LOCKDIR_NAME(kind, rank) lockdir_name((char[LOCKDIR_NAME_MAX]){ 0 }, (kind), (rank))

/* Fails as lockfile_parse() does, and with -EPERM for what is not the caller's own plain file. */
int lockdir_read(int dir_fd, enum lockfile_kind kind, int rank, enum lockdir_mode mode,
		 struct lockfile *file);
int lockdir_write(int dir_fd, enum lockfile_kind kind, enum lockdir_mode mode,
		  const struct lockfile *file);

/* Whether RC, from lockdir_read(), means that the file server has shown what the file holds. */
bool lockdir_answered(int rc);

/* lockdir_read() for one who reads only once: a read that met a write is repeated. */
int lockdir_read_whole(int dir_fd, enum lockfile_kind kind, int rank, struct lockfile *file);

/* Take the lock on KIND for an attempt, and for a leader's term. Only one caller ever gets 0. */
int lockdir_lock(int dir_fd, enum lockfile_kind kind, int64_t token, int term);

/* Write NOTICE, an eviction or a failure, unless another caller was first: then -EEXIST. */
int lockdir_post(int dir_fd, enum lockfile_kind kind, const struct lockfile *notice);

/* Evict a gang from outside it. That it is being evicted already is success. */
int lockdir_request(int dir_fd, const struct eviction *eviction);

/* Remove the folder at PATH with its plain files. */
int lockdir_remove(const char *path);

/* Remove the folders of JOB's steps, which lie beside the one at PATH. */
void lockdir_remove_steps(const char *path, const char *job);

/* ERROR, which is negative, in plain words. */
const char *lockdir_strerror(int error);
