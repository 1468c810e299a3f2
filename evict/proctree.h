/* The tree of processes below a supervisor, and single processes by their pid. */
#pragma once

#include "sys/array.h"
#include "sys/deadline.h"
#include "sys/proc.h"

enum {
	SPARED_MAX = 16
};

struct proctree_node {
	struct proc_status status;
	int parent; /* an index, lower than its own; -1 for a child of the root */
};

struct proctree {
	struct proctree_node *nodes;
	size_t count;
};

#define auto_proctree __attribute__((cleanup(proctree_free)))

/*
 * List the descendants of ROOT, zombies included. SPARED is a list of pids that ends in 0: those
 * are left out, with their descendants. Returns 0 or -errno.
 */
int proctree_read(struct proctree *tree, pid_t root, const pid_t *spared);

/* The same by reading all of /proc, for a kernel that does not list a process's children. */
int proctree_search(struct proctree *tree, pid_t root, const pid_t *spared);

void proctree_free(struct proctree *tree);

/* Make orphans among the caller's descendants its children, so that a daemon stays in the tree. */
int proctree_adopt_orphans(void);

/* Add the caller's children to SPARED, whose unused part is zeroed. */
void proctree_spare_children(pid_t spared[static SPARED_MAX]);

/* Kill and reap the caller's descendants but SPARED. Returns how many outlived DEADLINE. */
size_t proctree_kill(const pid_t *spared, struct deadline deadline);

/* Each returns false, and leaves its result unset, if the process is gone or cannot be seen. */
bool pid_read_status(pid_t pid, struct proc_status *status);
bool pid_read_stat(pid_t pid, struct proc_stat *stat);
bool pid_read_exit_status(pid_t zombie, int *wait_status);

/* Whether PID still runs the program that it was forked from. */
bool pid_has_not_executed(pid_t pid);

/* The CPU time of PID's threads, without that of its children; 0 if it is gone. */
int64_t pid_own_cpu_ms(pid_t pid);

/* Add to WORDS what can be read of PID's FILE in /proc, which is "cmdline" or "environ". */
void pid_read_words(pid_t pid, const char *file, struct strings *words);

/* Whether PID is an ancestor of the caller. */
bool pid_is_ancestor(pid_t pid);
