/* The descendants of a process. */
#pragma once

#include "sys/deadline.h"
#include "sys/proc.h"

struct relative {
	struct proc_status status;
	int parent; /* an index, lower than its own; -1 for a child of the root */
};

struct family {
	struct relative *members;
	size_t count;
};

#define auto_family __attribute__((cleanup(family_free)))

/*
 * List what descends from ROOT, zombies included. SPARED is a list of pids that ends in 0: those
 * are left out, with their descendants. Returns 0 or -errno.
 */
int family_read(struct family *family, pid_t root, const pid_t *spared);

/* The same from every status in /proc, for a kernel that does not list a process's children. */
int family_search(struct family *family, pid_t root, const pid_t *spared);

void family_free(struct family *family);

/* Whether PID is an ancestor of the caller. */
bool family_is_ancestor(pid_t pid);

/* Make orphans among the caller's descendants its children, so that a daemon stays in the list. */
int family_adopt_orphans(void);

/* Kill and reap the caller's descendants but SPARED. Returns how many outlived DEADLINE. */
size_t family_end(const pid_t *spared, struct deadline deadline);
