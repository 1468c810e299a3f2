/* A requeued job whose Prolog Slurm has skipped; see ledger/requeue.h. */
#pragma once

#include "spank/step.h"

/* Run the Prolog of job ID if that is still to be done. Returns 0, or -1 as step_fail(). */
int requeued_catch_up(struct step *step, uint32_t job_id);
