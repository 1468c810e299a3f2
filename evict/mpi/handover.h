/* How an MPI daemon gets from mpirun to its slot, with no sshd: two notes, one each way. */
#pragma once

#include "evict/mpi/note.h"

#define HANDOVER_HOST_PREFIX "slot"

/* Tell the agent, through the environment, where NOTES are. Returns 0 or -errno. */
int handover_announce(const struct notes *notes);

/*
 * The agent, which mpirun calls in place of ssh as `AGENT HOST WORD...`. It hands the words to that
 * slot as a shell command, and exits as the command does.
 */
int handover_agent_main(int argc, char **argv);

/* The slot's side: wait for the command, run it, and return its exit code to both. */
int handover_serve(const struct notes *notes, int slot);
