/* Trying the owed cleanups again. Each has an event of its own, and passes a new fault on to RUN.
 */
#pragma once

#include "cleanup/run.h"

#define SETUP_CAUSE "setup" /* of the fault of a job that could not be set up */

/*
 * In the Epilog of JOB, for a few seconds at most. Actions that failed and jobs that could not be
 * set up are left to the next check. An OWED_SEARCH goes on in the background.
 */
void retry_after_job(struct run *run, const struct job *job);

/* In a check: try them all, and start the background work. Returns how many got done. */
unsigned int retry_everything(struct run *run);

/* Store that JOB could not be set up and WHY, for a check to try again; or with NULL that it was.
 */
void retry_note_setup(struct run *run, const struct job *job, const char *why);
