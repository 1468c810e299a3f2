/*
 * A job's own folder, scratch or private. Its path is opened as sys/safe_dir.h describes, except
 * that a FUSE mount which a user has made on their own part of it is detached.
 */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

#include "report/sweep.h"
#include "sys/safe_dir.h"

struct job_dir {
	const char *path; /* absolute, as from the configuration */
	uint32_t job_id;
	uid_t uid;
	gid_t gid;
	const char *user; /* or NULL if unknown */
	/* How many folders above it are the job's too, and go once they are empty. */
	unsigned int own_parents;
};

/*
 * Make FOLDER, the user's and with mode 0700. Returns a descriptor of it that the caller owns, or
 * -errno. If the user has a folder there it is taken as it is, so discard that first for a clean
 * one. A missing parent is root's with mode 0755, but from the one that bears the user's name or
 * uid downwards they are the user's with 0700. Anything else that was put in the place of one
 * of the user's folders is renamed to NAME.displaced.NUMBER and otherwise left alone.
 */
int job_dir_make(const struct job_dir *folder);

/*
 * Whether FOLDER is the user's already, or the site has put something else there, such as a link to
 * another disk. That is known where only root can write to its parent.
 */
bool job_dir_is_provided(const struct job_dir *folder);

/*
 * Remove FOLDER now, whoever owns its contents, and detach the mounts in it. Returns 0 or the
 * first -errno. One that is missing, that cannot be reached safely, or that belongs to neither the
 * user nor root, is not the job's: nothing is done and the result is 0.
 */
int job_dir_remove(struct sweep *sweep, const struct job_dir *folder);

/*
 * The same, but by moving it to the trash, unless it is empty, in memory or cannot be moved. TRASH
 * gets the path of the trash that serves FOLDER, or "" if there is none: also if FOLDER is gone
 * already, so that a second run finds what an interrupted one moved.
 */
int job_dir_discard(struct sweep *sweep, const struct job_dir *folder, char trash[PATH_MAX]);

/*
 * Move DIR into its folder NAME, making that root's with mode 0700, where users may have got there
 * first. What else has that name is renamed aside as above. Returns 0 or -errno.
 */
int job_dir_make_root_only(struct safe_dir *dir, const char *name);
