/* A supervisor that runs below another one finds that parent supervisor through TIDYNODE_OUTER. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct parent_supervisor {
	pid_t pid;	       /* 0 unless it is an ancestor of this process */
	int signal;	       /* its checkpoint signal */
	char folder[PATH_MAX]; /* its gang's folder, or empty */
};

/* Whether this process runs under a supervisor of the job that the scheduler calls JOB. */
bool parent_supervisor_find(struct parent_supervisor *parent, const char *job);

/* Set the variable for the command. FOLDER may be empty. Returns 0 or -errno. */
int parent_supervisor_announce(const char *job, int signal_number, const char *folder);
