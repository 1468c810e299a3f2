/* Run probes side by side in children, each under its own timeout. */
#pragma once

#include "check/kind.h"
#include "sys/child.h"

/*
 * PROBES lie in shared memory, with pass, config, check, node, root and limit set. Afterwards, one
 * with a failure has failed. One that has timed_out with no failure was given too little time to
 * tell. The others have passed.
 */
void runner_run(struct probe *probes, size_t count);

/* The steps of that, for a caller that has something else to look at meanwhile. */

/* The parent's side of a probe. It starts zeroed, but for the probe. */
struct probe_run {
	struct probe *probe;
	struct child child; /* its pid is 0 once it is over */
	int64_t allowed_ms;
};

/* Start the probe in a child of its own. */
void runner_start(struct probe_run *run);

/* Wait for it, but no longer than UNTIL. At the probe's own deadline it is killed. */
void runner_await(struct probe_run *run, struct deadline until);

/* Record that PID outlived SIGKILL. While it lives, PROBE's check is not started again. */
void runner_remember_stuck(const struct probe *probe, pid_t pid);
