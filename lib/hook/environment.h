/* The job that Slurm tells a Prolog or an Epilog about. */
#pragma once

#include "ledger/job.h"
#include "sys/text.h"

/*
 * Fill JOB as a new, live run. Returns 0, -ENOENT if the environment names no job, or -EINVAL with
 * the cause in WHY.
 */
int environment_read_job(struct job *job, char why[static TEXT_MAX]);
