/* Tell a step where its temporary files go, and keep them for as long as it asks. */
#pragma once

#include "spank/step.h"

/* Set TMPDIR, the scratch variables and STEP->inner. Returns 0, or -1 as step_fail(). */
int scratch_announce(struct step *step, spank_t spank);

/* Record a --keep-scratch that the Prolog has not heard of. Returns 0, or -1 as step_fail(). */
int scratch_keep(struct step *step);

/* In a task: say so if --keep-scratch asks for more than it gets. */
void scratch_warn(const struct step *step);
