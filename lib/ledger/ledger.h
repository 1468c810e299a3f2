/*
 * The records of the jobs that are on this node. Each run has a file, ID.GENERATION.UID.STATE, so
 * the commonest questions need no file to be read. Failures are -errno.
 */
#pragma once

#include "ledger/job.h"

enum {
	LEDGER_ANY_JOB = 0
};

/* What a record's name tells. */
struct ledger_name {
	uint32_t id;
	int64_t generation;
	uid_t uid;
	enum job_state state;
};

/* Write or replace JOB's record. While its state changes, a reader may see it twice or never. */
int ledger_put(const struct job *job);
int ledger_remove(const struct job *job);

/* Each calls VISIT until it returns nonzero, and returns that. */
int ledger_each_name(int (*visit)(const struct ledger_name *name, void *data), void *data);

/* The records of job ID. One that cannot be read comes with what its name tells, and is damaged. */
int ledger_each(uint32_t id, int (*visit)(const struct job *job, void *data), void *data);

/* Those of any job that are no longer live. */
int ledger_each_ended(int (*visit)(const struct job *job, void *data), void *data);

/* The newest live record of job ID. Returns 0, -ENOENT if there is none, or -EBADMSG. */
int ledger_find_live(uint32_t id, struct job *job);

/* Returns 0 or -EINVAL. Pure. */
int ledger_name_parse(const char *text, struct ledger_name *name);
