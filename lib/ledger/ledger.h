/* The records of the jobs that are on this node, one file for each run. Failures are -errno. */
#pragma once

#include "ledger/job.h"

enum {
	LEDGER_ANY_JOB = 0
};

/* Write JOB's record, or replace it. */
int ledger_put(const struct job *job);
int ledger_remove(const struct job *job);

/*
 * Call VISIT with each record of job ID until it returns nonzero, and return that. A record that
 * cannot be read comes as a live job of JOB_UID_UNKNOWN.
 */
int ledger_each(uint32_t id, int (*visit)(const struct job *job, void *data), void *data);

/* The newest live record of job ID. Returns 0, -ENOENT if there is none, or -errno. */
int ledger_find_live(uint32_t id, struct job *job);
