/* The end of a job. */
#pragma once

#include "cleanup/pass.h"

/* All that an Epilog does for JOB, of which Slurm has told the id and the owner. */
void departure_run(struct pass *pass, struct job *job);

/* The caller holds the job's lock for the rest. */

/* Note in the ledger that JOB is no longer live, and is now in STATE. */
void departure_note(struct pass *pass, struct job *job, enum job_state state);

/* Do the duties that are left in DEBT, whose job is over, and store or remove it. */
void departure_pay(struct pass *pass, struct debt *debt);
