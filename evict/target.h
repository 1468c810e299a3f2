/* Which of the command's processes get the checkpoint signal: the heuristic of --target auto. */
#pragma once

#include "evict/family.h"

enum role {
	ROLE_NONE,
	ROLE_SAVER,    /* gets the signal */
	ROLE_RELAYED,  /* gets it from a script that traps it */
	ROLE_SCRIPT,   /* a shell above a saver, which must not go on to its next line */
	ROLE_LAUNCHER, /* anything else above one; it may pass the exit status on */
};

struct candidate {
	pid_t pid;
	int parent; /* an index, lower than its own; -1 for a child of the supervisor */
	bool shell;
	bool srun;
	bool handles;
	bool background;

	/* Set by target_choose(). */
	bool handler_below;
	bool handler_in_foreground;
	bool covered;
	enum role role;
};

/* Look at how a process would take SIGNAL_NUMBER. */
struct candidate target_examine(const struct relative *relative, int signal_number);

/* Give each candidate its role. Returns the number of savers. Pure. */
size_t target_choose(struct candidate *candidates, size_t count);
