/*
 * A slot's own folder on its host. It holds MPI's session files and shared memory, so that nothing
 * outlasts the job. It also holds links to this program under the names below, so that they work
 * wherever the scheduler has put it.
 */
#pragma once

#include <stdbool.h>

#include "sys/text.h"

/* The names under which this program is started as the agent and as a rank. */
#define AGENT_NAME "tidynode-agent"
#define RANK_NAME "tidynode-rank"

/* Tells a stub the path of its MPI daemon's session folder. */
#define SESSION_VARIABLE "TIDYNODE_MPIRUN_SCRATCH"

#define SESSION_FILE(session, name) TEXT("%s/%s", (session)->path, (name))

struct session_dir {
	char path[96];	/* needs no quoting in a shell, and leaves room for a socket's name */
	bool in_memory; /* it is in /dev/shm */
};

/* Make it in PREFERRED, which may be NULL, or else in /dev/shm or /tmp. Returns 0 or -errno. */
int session_dir_create(struct session_dir *session, const char *preferred);
void session_dir_remove(const struct session_dir *session);
