/*
 * Starting mpirun and its daemons, with no sshd. To mpirun every slot is a host of its own, called
 * slot0, slot1 and so on. For each it calls our agent in place of ssh. The agent posts the daemon's
 * command as a message, and the slot runs it and posts its exit code.
 */
#pragma once

#include <sys/types.h>

#include "evict/mpirun/installation.h"
#include "evict/mpirun/message.h"

/* The names under which this program is started as the agent and as a rank. */
#define AGENT_NAME "tidynode-agent"
#define RANK_NAME "tidynode-rank"

/* Tells a rank the path of its slot's session folder. */
#define SESSION_VARIABLE "TIDYNODE_MPIRUN_SCRATCH"

/*
 * A slot's own folder on its host. It holds MPI's session files and shared memory, so that two
 * slots of one host never meet and nothing outlasts the job. It also holds links to this program
 * under the names above, so that they work wherever the scheduler has put it.
 */
struct session_dir {
	char path[64]; /* needs no quoting in a shell */
};

/* Returns 0 or -errno. */
int session_dir_create(struct session_dir *session);
void session_dir_remove(const struct session_dir *session);

struct launch {
	const struct installation *mpi;
	const struct session_dir *session;
	const struct mailbox *mailbox;
	int slots;
	int ranks_per_slot;
	char *const *extra; /* the user's options for mpirun, up to a NULL */
	int stdout_fd;
	int stderr_fd;
};

/* Each of these three returns the pid of a child that dies with the caller, or -errno. */
pid_t launch_mpirun(const struct launch *launch);

/* The child waits for the command of the slot's daemon, runs it, and exits as it does. */
pid_t launch_daemon(const struct session_dir *session, const struct mailbox *mailbox, int slot);

/* The child exits with what message_await_stop() returns. */
pid_t launch_stop_watcher(const struct mailbox *mailbox);

/* mpirun calls the agent as `AGENT HOST WORD...`. It exits as the command does in that slot. */
int agent_main(int argc, char **argv);
