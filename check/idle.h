/* The checks with `when = {idle}`. A process in the background runs them, one at a time. */
#pragma once

#include "cleanup/run.h"

/* Start that process, if one of them is due and the node may be idle. */
void idle_checks_start(struct run *run);

/*
 * For a hook that has recorded its job: wait until the process has seen that and ended. Returns 0
 * if none was running, 1 after waiting, or -errno.
 */
int idle_checks_await(const struct run *run);
