/*
 * Starting mpirun and its daemons, with no sshd. To mpirun, the slots that share a daemon are one
 * host, which is named after the first of them: slot0, slot2 and so on. For each it calls our agent
 * in place of ssh. The agent posts the daemon's command as a message, and that slot runs it and
 * posts its exit code.
 */
#pragma once

#include <sys/types.h>

#include "evict/mpirun/installation.h"
#include "evict/mpirun/message.h"
#include "evict/mpirun/session.h"

struct launch {
	const struct installation *mpi;
	const struct session_dir *session;
	const struct mailbox *mailbox;
	int slot;
	int slots;
	int ranks_per_slot; /* this slot's */

	/* The rest is for mpirun alone. */
	bool daemon_per_slot;
	char *const *extra; /* the user's options for mpirun, up to a NULL */
	int stdout_fd;
	int stderr_fd;
};

/* Each of these three returns the pid of a child that dies with the caller, or -errno. */
pid_t launch_mpirun(const struct launch *launch);

/* The child runs the slot's daemon and exits as it does, or waits for the one that it shares. */
pid_t launch_daemon(const struct launch *launch);

/* The child exits with what message_await_stop() returns. */
pid_t launch_stop_watcher(const struct mailbox *mailbox);

/* mpirun calls the agent as `AGENT HOST WORD...`. It exits as the command does in that slot. */
int agent_main(int argc, char **argv);
