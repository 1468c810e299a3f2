/* Where the cgroup hierarchies are mounted. The only code that calls libcgroup; for one thread. */
#pragma once

#include <limits.h>
#include <stddef.h>
#include <sys/types.h>

struct cgroup_mount {
	char path[PATH_MAX];
	dev_t device; /* all mounts of one hierarchy have the same */
};

struct cgroup_mounts {
	struct cgroup_mount *items;
	size_t count;
	char freezer[PATH_MAX]; /* the mount point of v1's freezer, or "" */
};

/*
 * List the first mount of each hierarchy, v1 and v2. libcgroup leaves out a v2 hierarchy that has
 * no controllers. Returns 0, also if none is mounted, or -errno; free MOUNTS in either case.
 */
int cgroup_mounts_list(struct cgroup_mounts *mounts);

void cgroup_mounts_free(struct cgroup_mounts *mounts);
#define auto_cgroup_mounts __attribute__((cleanup(cgroup_mounts_free)))
