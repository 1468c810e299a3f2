/*
 * Give a step its job's scratch folder, private folders and IPC namespace. The functions are in the
 * order in which they are called. Each returns 0, or -1 as job_step_fail() does.
 */
#pragma once

#include "spank/job_step.h"

/* In slurmstepd, as root: set TMPDIR and the scratch variables, and record --keep-scratch. */
int step_folders_set_up_scratch(struct job_step *step, spank_t spank);

/* In slurmstepd, as root: join the IPC namespace, and mount the folders if possible. */
int step_folders_enter_in_stepd(struct job_step *step);

/*
 * In slurmstepd, as the user: under srun --label it writes the output files itself. Move those that
 * it has opened in a private folder to the node's folder, which is what the user meant.
 */
int step_folders_redirect_labelled_output(struct job_step *step, spank_t spank);

/* In a task, as root: mount the folders unless slurmstepd has done so. */
int step_folders_enter_in_task(struct job_step *step);

/* In a task, as the user: move standard output and error from a private folder likewise. */
int step_folders_redirect_output(struct job_step *step);

/* In a task: warn if scratch, the working directory or the output will go sooner than expected. */
void step_folders_warn(const struct job_step *step);
