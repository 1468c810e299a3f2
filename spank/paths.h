/*
 * Whoever submits a job means the node's /tmp by /tmp, not the job's. These calls see to it that a
 * working directory or an output file there is not lost without a word. They run as the user.
 */
#pragma once

#include "spank/step.h"

/* Move output that would go to a private file to the node's. Returns 0, or -1 as step_fail(). */
int paths_rescue_output(struct step *step);

/* The same in slurmstepd, which writes the files itself under srun --label. */
int paths_rescue_labelled_output(struct step *step, spank_t spank);

/* Say which of the task's paths do not outlast the job. */
void paths_warn(const struct step *step);
