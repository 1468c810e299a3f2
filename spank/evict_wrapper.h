/* Run a batch script or a task under tidynode-evict, if the job has a --checkpoint option. */
#pragma once

#include "spank/job_step.h"

/* In srun: refuse a step that this release of Slurm cannot wrap. Returns 0, or -1 after logging. */
int evict_wrapper_validate(spank_t spank);

/* In a task, as the user: change the command. Returns 0, or -1 as job_step_fail() does. */
int evict_wrapper_insert(struct job_step *step, spank_t spank);

/* At submission: have tidynode-evict check the options. Returns 0, or -1 after logging why not. */
int evict_wrapper_check_options(void);
