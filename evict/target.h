/* Which of the command's processes get the checkpoint signal: the heuristic of --target auto. */
#pragma once

#include "evict/proctree.h"

enum target_role {
	ROLE_NONE,
	ROLE_SAVER,    /* gets the signal */
	ROLE_RELAYED,  /* gets it from a script that traps it */
	ROLE_SCRIPT,   /* a shell above a saver, which must not go on to its next line */
	ROLE_LAUNCHER, /* anything else above a saver; it may pass the exit status on */
};

struct target_candidate {
	pid_t pid;
	int parent; /* an index, lower than its own; -1 for a child of the supervisor */
	bool shell;
	bool srun;
	bool handles; /* it catches, blocks or waits for the signal */
	bool background;

	/* target_choose() sets these. */
	bool handler_below;
	bool handler_in_foreground;
	bool below_saver;
	enum target_role role;
};

/* Find out how a process would take SIGNAL_NUMBER. */
struct target_candidate target_examine(const struct proctree_node *node, int signal_number);

/* Give each candidate its role. Returns the number of savers. Pure. */
size_t target_choose(struct target_candidate *candidates, size_t count);
