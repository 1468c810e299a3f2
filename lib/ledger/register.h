/* Lists that only grow, and outlive a reboot. Failures are -errno. */
#pragma once

#include "ledger/job.h"

/* The trashes that have been used, so that the reaper finds them whatever is configured now. */
int register_add_trash(const char *path);
int register_each_trash(int (*visit)(const char *path, void *data), void *data);

/* The users who have run a job here, each with their first job. */
int register_add_owner(const struct job *job);
int register_each_owner(int (*visit)(const struct job *job, void *data), void *data);
