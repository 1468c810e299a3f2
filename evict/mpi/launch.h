/*
 * Starting mpirun and its daemons. To mpirun every slot is a host of its own, called slot0, slot1
 * and so on, so that it asks the agent for one daemon in each.
 */
#pragma once

#include <sys/types.h>

#include "evict/mpi/installation.h"
#include "evict/mpi/note.h"
#include "evict/mpi/scratch.h"

struct launch {
	const struct installation *mpi;
	const struct scratch *scratch;
	const struct notes *notes;
	int slots;
	int ranks_per_slot;
	char *const *extra; /* the user's options for mpirun, up to a NULL */
	int stdout_fd;
	int stderr_fd;
};

/* Each returns the pid of a child that dies with the caller, or -errno. */
pid_t launch_mpirun(const struct launch *launch);

/* The child waits for the daemon's command, and ends as the daemon does. */
pid_t launch_daemon(const struct scratch *scratch, const struct notes *notes, int slot);

/* The child exits with what note_await_stop() returns. */
pid_t launch_lookout(const struct notes *notes);
