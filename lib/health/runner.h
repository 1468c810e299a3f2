/* Run probes side by side in children, each under its own timeout. */
#pragma once

#include "health/probe.h"
#include "sys/child.h"

enum {
	CAUSE_MAX = CONFIG_MAX_VALUE_BYTES + 32
};

/* "check.mount./home": the key of the check's fault and records. Returns BUFFER. */
char *check_cause(char buffer[static CAUSE_MAX], const struct config_check *check);
#define CHECK_CAUSE(check) check_cause((char[CAUSE_MAX]){ 0 }, (check))

/*
 * PROBES lie in shared memory, with pass, config, check, node, root and limit set. Afterwards each
 * has passed, has a failure, or, if it has timed_out without one, was cut off too early to tell.
 */
void runner_run(struct probe *probes, size_t count);
