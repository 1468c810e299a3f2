/* A job's IPC namespace, kept alive by a mount on a file in JOB_IPC_PINS. Failures are -errno. */
#pragma once

#include "ledger/job.h"
#include "sweep/sweep.h"

/* Make it, with the node's limits, unless it exists. The caller ends up in it: use a worker. */
int private_ipc_make(const struct job *job);

/* Remove its objects, whose memory is then free, and let go of it. */
int private_ipc_remove(struct sweep *sweep, const struct job *job);
