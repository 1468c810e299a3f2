/* Run probes side by side in children, each under its own timeout. */
#pragma once

#include "check/kind.h"

/*
 * PROBES lie in shared memory, with pass, config, check, node, root and limit set. Afterwards, one
 * with a failure has failed. One that has timed_out with no failure was given too little time to
 * tell. The others have passed.
 */
void runner_run(struct probe *probes, size_t count);
