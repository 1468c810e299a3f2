/* One slot's wrapper: a member of the gang of slots, and the parent of all that MPI runs. */
#pragma once

#include <signal.h>

#include "evict/attempts.h"
#include "evict/mpi/course.h"
#include "evict/mpi/crew.h"
#include "evict/mpi/installation.h"
#include "evict/mpi/job.h"
#include "evict/mpi/relay.h"
#include "evict/mpi/scratch.h"

struct process {
	pid_t pid; /* 0 until it is started */
	bool ended;
	int wait_status;
};

struct slot {
	/* What has been prepared. */
	struct request request;
	struct job job;
	struct attempts attempts;
	struct program program;
	struct installation mpi; /* its kind is known on slot 0 only */
	struct scratch scratch;
	struct gang_config gang_config;
	int stdout_fd; /* for mpirun */
	struct relay relay;

	/* What happens. */
	struct course course;
	struct gang gang;
	struct gang_report report;
	struct crew crew;
	struct process mpirun;
	struct process daemon;
	struct process lookout; /* exits with an enum stop_reason */
	struct deadline ranks_due;
	int failure; /* the wait status of the first thing that failed here, or 0 */
};

/* Block the signals that slot_run() takes, so that an early one waits for it. Returns them. */
sigset_t slot_block_signals(const struct request *request);

/* Join the gang and run the job's course. Returns 0 or -errno; either way, call slot_end() next. */
int slot_run(struct slot *slot);

/* End every process of the job in this slot. The notes can be read until slot_leave(). */
void slot_end(struct slot *slot);
void slot_leave(struct slot *slot);
