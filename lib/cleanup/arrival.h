/* The start of a job. */
#pragma once

#include "cleanup/pass.h"

/*
 * All that a Prolog does for JOB, of which Slurm has told the id and the owner. What keeps the job
 * from starting is a fault of the pass.
 */
void arrival_run(struct pass *pass, struct job *job);

/* See whether what kept DEBT's job from being set up is over. The caller holds the job's lock. */
void arrival_retry(struct pass *pass, struct debt *debt);
