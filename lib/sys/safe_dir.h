/*
 * Open folders as root where users can write, without being led astray by a link or a mount, and
 * without asking a mounted file system anything, since it may never answer.
 *
 * A path is opened one component at a time. As long as every folder on the way is root's and closed
 * to others' writes, mounts are crossed and symbolic links followed. In a sticky folder such as
 * /tmp, root's folders keep that trust and root's mounts may be crossed. Anywhere else a link or a
 * mount is an error.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct safe_dir {
	int fd;		     /* for reading */
	char path[PATH_MAX]; /* with links resolved */
	unsigned crossings;  /* grows wherever the path may have led to another mount */
	bool trusted;	/* only root can have put it there, and can rename root's entries in it */
	bool root_only; /* it is trusted, and only root can make entries in it */
};

void safe_dir_close(struct safe_dir *dir);
#define auto_safe_dir __attribute__((cleanup(safe_dir_close)))
#define SAFE_DIR_NONE ((struct safe_dir){ .fd = -1 })

/*
 * Open the absolute PATH. Returns 0 or -errno: -ENOENT if it does not exist, -ENOTDIR or -ELOOP at
 * a link that is not trusted, -EXDEV at such a mount. Close DIR in either case.
 */
int safe_dir_open(struct safe_dir *dir, const char *path);

/* Move DIR into its folder NAME, following no link. It stays where it is on an error. */
int safe_dir_enter(struct safe_dir *dir, const char *name);

/* Close COPY and make it a copy of DIR. Returns 0 or -errno. */
int safe_dir_copy(struct safe_dir *copy, const struct safe_dir *dir);

/*
 * For a caller that has something to do at each component. This is safe_dir_open():
 *
 *	for (safe_path_start(&walk, dir, path); safe_path_next(&walk, dir);)
 *		walk.rc = safe_dir_enter(dir, walk.name);
 *	return walk.rc;
 */
struct safe_path {
	char name[NAME_MAX + 1]; /* the component to enter */
	int rc;			 /* what came of that, and in the end of the whole walk */
	unsigned links;
	char rest[PATH_MAX];
};

void safe_path_start(struct safe_path *walk, struct safe_dir *dir, const char *path);
bool safe_path_next(struct safe_path *walk, struct safe_dir *dir);

/* The rest tell mounts, bind mounts included, from the entries under them. NAME may be "..". */

/*
 * Open the folder NAME of PARENT_FD for reading, leaving its times as they are. Returns a
 * descriptor that the caller owns, or -errno: -EXDEV at a mount, -ENOTDIR at a link or a file.
 */
int mount_open_within(int parent_fd, const char *name);

bool mount_is_at(int parent_fd, const char *name);

/* The user who made the FUSE mount at NAME. It is root if there is another kind of mount, or none.
 */
uid_t mount_owner(int parent_fd, const char *name);

struct mount_info {
	char type[32];
	char source[PATH_MAX];
	uid_t owner; /* as above */
};

/* Look up the mount that FD is on. Returns 0 or -errno. */
int mount_describe(int fd, struct mount_info *info);

/* Whether FD is on a kind of file system that nodes cannot share. This one does ask it. */
bool mount_is_local(int fd);
