/* The start of a job. */
#pragma once

#include "cleanup/run.h"

/*
 * All that a Prolog does for JOB, of which Slurm has told the id and the owner. Whatever keeps the
 * job from starting is a fault of the run.
 */
void prolog_run(struct run *run, struct job *job);
