/* Cleaning up after a job. Each function leaves what came of its scopes in the run's event. */
#pragma once

#include "cleanup/run.h"

/* All that an Epilog does for JOB, of which Slurm has told the id and the owner. */
void epilog_run(struct run *run, struct job *job);

/* For these two the caller holds the job's lock, and knows that the job is over. */

/* Do the steps that are left in OWED, and then store or remove it. */
void epilog_finish(struct run *run, struct owed *owed);

/* Clear each of JOB's steps that gets done. WHY says why others are left, or is "". */
void epilog_job_scope(struct run *run, struct job *job, char why[static TEXT_MAX]);

/* Each stores its own owed cleanup if it cannot finish, and fails only if that fails. */
int epilog_user_scope(struct run *run, const struct job *job);
int epilog_idle_scope(struct run *run, const struct job *job);

/* Remove the old files of UID. Nothing is owed, since the next round looks again. */
void epilog_age_scope(struct run *run, uid_t uid);
