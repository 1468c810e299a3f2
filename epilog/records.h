/* Keeping the ledger true as jobs end, whether or not their Epilog runs. */
#pragma once

#include "cleanup/run.h"

/* Note in the ledger that JOB is no longer live, and is now in STATE. The caller holds its lock. */
void records_set_state(struct run *run, struct job *job, enum job_state state);

/*
 * Replace JOB with what its Prolog recorded, and mark it as ending. Returns false if the job has
 * started again. Slurm starts no job beside its own Epilog, but does not wait for `tidynode clean`.
 */
bool records_end_job(struct run *run, struct job *job);

/* Remove the record of JOB, whose steps have been tried, unless something of it may remain. */
void records_drop_if_finished(const struct run *run, const struct job *job);

/* Remove the records of ended jobs of which nothing remains. */
void records_drop_ended(struct run *run);

enum records_mode {
	RECORDS_FIX,
	RECORDS_COUNT_ONLY
};

/*
 * Ask the controller about the live records that nothing else bears out, and end those that it no
 * longer has here, so that their cleanups fall due. Returns how many there are.
 */
unsigned int records_end_lost(struct run *run, enum records_mode mode);
