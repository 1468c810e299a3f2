/*
 * In a Slurm job of several nodes, mpirun starts its daemons with srun. Slurm's SIGTERM would end
 * them, and they their ranks, before anything was saved. So each daemon gets a supervisor, by way
 * of the variables in which Open MPI and MPICH let a user change the daemon's command.
 */
#pragma once

#include "evict/scheduler.h"

/*
 * Set those variables for the command, where they are needed and the user has not set them. The
 * daemons' supervisors get the options of this process that say how to save, and TIMEOUT_MS.
 * Returns 0 or -errno.
 */
int mpi_daemons_supervise(const struct evict_options *options, const struct scheduler *scheduler,
			  int64_t timeout_ms);
