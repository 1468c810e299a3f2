/* A supervisor inside another one finds it through TIDYNODE_OUTER. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct outer {
	pid_t pid; /* 0 unless it is an ancestor of this process */
	int signal;
	char folder[PATH_MAX]; /* its gang's, or empty */
};

/* Whether this process runs under a supervisor of JOB, the scheduler's name for it. */
bool outer_find(struct outer *outer, const char *job);

/* Set the variable for the command. FOLDER may be empty. Returns 0 or -errno. */
int outer_announce(const char *job, int signal_number, const char *folder);
