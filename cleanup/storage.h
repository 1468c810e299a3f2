/*
 * What a job's folder lies on: the disk that must be mounted for it, and the tmpfs or project quota
 * that limits its size. Whatever touches a file system is for a worker, and returns 0 or -errno.
 */
#pragma once

#include "cleanup/run.h"

/* The limit that STORAGE sets on the folder PATH of one GENERATION of a job, or with 0 of a user.
 */
struct size_limit storage_plan_limit(const struct config_storage *storage, const char *path,
				     int64_t generation);

/* Set those of JOB's limits that follow its --tmp. Only the controller knows that option. */
void storage_follow_tmp(struct run *run, struct job *job);

/* Fails with -ENOMEDIUM if the configuration has a mount_point above PATH that is not mounted. */
int storage_check_mounted(const struct config *config, const char *path);

/*
 * The same for all of JOB's folders, in a child of its own that has until DEADLINE. Fails with
 * -ENODATA if folders are configured but JOB has had none, as when it began in report mode.
 */
int storage_check_job_folders(const struct config *config, const struct job *job,
			      struct deadline deadline);

/* Whether there is certainly nothing at PATH. */
bool storage_is_missing(const char *path);

/* Whether SCRATCH is a user's folder that is to go, and has the same path on other nodes. */
bool storage_must_be_local(const struct config_scratch *scratch);

/* Whether the folder PATH is, or would be made, on a file system that no other node can have. */
bool storage_is_local(const char *path);

/* Fails with -EOPNOTSUPP if LIMIT could not be put on a folder at PATH. Changes nothing. */
int storage_check_limit(const char *path, const struct size_limit *limit);

/*
 * Put LIMIT on the open folder FD. A tmpfs gets the owner and mode of the folder that it covers,
 * and is left out if that is not empty.
 */
int storage_apply_limit(int fd, const struct size_limit *limit);

/* Open the tmpfs that the function above has mounted at NAME. Returns a descriptor, or -ENOENT. */
int storage_open_tmpfs(int parent_fd, const char *name);

/* Take LIMIT off the file system, now that its folder PATH has gone. */
int storage_lift_limit(const struct run *run, const char *path, const struct size_limit *limit);

/* If ERROR from making the folder PATH is about its storage, say why in WHY and return true. */
bool storage_explain(const struct config *config, const char *path, int error, const char *what,
		     char why[static TEXT_MAX]);
