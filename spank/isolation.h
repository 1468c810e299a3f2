/*
 * Put a step in its job's IPC namespace and private folders. Both calls need root, and return 0, or
 * -1 as step_fail().
 *
 * The folders are mounted in slurmstepd where that is possible, so that what it makes in /tmp for
 * PMIx or X11 is there for the tasks. They are mounted in the task for a batch script, whose
 * streams are the node's files, and in Slurm's own container, which a task joins late.
 */
#pragma once

#include "spank/step.h"

int isolation_enter_step(struct step *step);
int isolation_enter_task(struct step *step);

/* Whether slurmstepd opened the step's streams among the private folders. */
bool isolation_precedes_streams(const struct step *step);
