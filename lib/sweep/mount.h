/*
 * Tell mounts from the entries under them, bind mounts included, without asking the mounted file
 * system anything: it may never answer. NAME is one component, or "..".
 */
#pragma once

#include <stdbool.h>

/*
 * Open the folder NAME of PARENT_FD for reading, leaving its times as they are. Returns a
 * descriptor that the caller owns, or -errno: -EXDEV at a mount, -ENOTDIR at a link or a file.
 */
int mount_open_within(int parent_fd, const char *name);

bool mount_is_at(int parent_fd, const char *name);

/* Whether the top mount at NAME is a FUSE that someone other than root has made. */
bool mount_is_users(int parent_fd, const char *name);

/* Detach the top mount at NAME, and those below it, even if in use. Returns 0 or -errno. */
int mount_detach(int parent_fd, const char *name);
