/* Find processes in /proc and signal them until none is left. process.h has the contract. */
#pragma once

#include <stdbool.h>

#include "sweep/process.h"
#include "sweep/sweep.h"
#include "sys/proc.h"

enum hunt_finding {
	HUNT_UNRELATED,
	HUNT_OURSELVES,
	HUNT_SPARE,
	HUNT_END,
};

struct quarry {
	/* Is asked before each look through /proc. Returns 0 if surely none is left, or -errno. */
	int (*may_exist)(void *data);
	/* Returns an enum hunt_finding or -errno. PROC_FD and STATUS are a live thread's. */
	int (*judge)(pid_t pid, int proc_fd, const struct proc_status *status, void *data);
	void *data;
};

int hunt_down(struct sweep *sweep, const struct quarry *quarry, struct process_waits waits);
