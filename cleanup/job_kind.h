/* What a check's or an action's `jobs` asks about the job of a hook. */
#pragma once

#include "cleanup/run.h"

/*
 * Whether the job that RUN's variables describe is of all the KINDS, which are enum config_jobs
 * bits. What cannot be found out counts as no. For whole_node, the controller is asked if the
 * variables and slurm.conf leave that open.
 */
bool job_is_of_kinds(const struct run *run, unsigned kinds);
