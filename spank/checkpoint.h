/* Run a batch script or a task under tidynode-evict. */
#pragma once

#include "spank/step.h"

/* In srun: refuse a step that this Slurm cannot wrap. Returns 0, or -1 after logging. */
int checkpoint_vet_launch(spank_t spank);

/* In a task, as the user. Returns 0, or -1 as step_fail(). */
int checkpoint_wrap(struct step *step, spank_t spank);
