/* One slot's wrapper: a member of the gang of slots, and the parent of all that MPI runs there. */
#pragma once

#include <signal.h>

#include "evict/attempts.h"
#include "evict/gang/gang.h"
#include "evict/mpirun/abort.h"
#include "evict/mpirun/allocation.h"
#include "evict/mpirun/launch.h"
#include "evict/mpirun/rank.h"
#include "evict/mpirun/slot_state.h"
#include "evict/proctree.h"

struct slot_child {
	pid_t pid; /* 0 until it is started */
	bool ended;
	int wait_status;
};

struct slot {
	/* The caller sets these up, and zeroes the rest. */
	struct evict_options options;
	struct allocation allocation;
	int64_t checkpoint_timeout_ms;
	struct attempts attempts;
	struct executable executable;
	struct installation mpi; /* only slot 0 knows its kind */
	struct session_dir session;
	struct gang_config gang_config;
	int stdout_fd; /* for mpirun */
	struct stderr_relay relay;

	struct slot_state state;
	struct gang gang;
	struct gang_report report;
	struct local_ranks ranks;
	struct slot_child mpirun;
	struct slot_child daemon;
	struct slot_child stop_watcher; /* exits with an enum stop_reason */
	pid_t spared[SPARED_MAX];	/* children that are not MPI's */
	struct deadline ranks_due;
	int failure; /* the wait status of the first thing that failed here, or 0 */
};

/* Block the signals that slot_run() reads, so that an early one waits for it. Returns them. */
sigset_t slot_block_signals(const struct evict_options *options);

/*
 * Join the gang, run the job to its end, and kill what is left of it in this slot. Returns 0 or
 * -errno. The messages can be read until slot_leave(), which is due in either case.
 */
int slot_run(struct slot *slot);
void slot_leave(struct slot *slot);
