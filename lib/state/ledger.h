/*
 * The records of the jobs that are on this node. Each run has a file, ID.GENERATION.UID.STATE, so
 * the commonest questions need no file to be read. Failures are -errno.
 */
#pragma once

#include "state/job.h"

enum {
	LEDGER_ANY_JOB = 0
};

/* What a record's file name says. */
struct ledger_name {
	uint32_t id;
	int64_t generation;
	uid_t uid;
	enum job_state state;
};

struct ledger {
	struct ledger_name *names;
	size_t count;
};

/* Fill LEDGER, which starts zeroed, with the runs of job ID or of LEDGER_ANY_JOB. */
int ledger_list(struct ledger *ledger, uint32_t id);

void ledger_free(struct ledger *ledger);
#define auto_ledger __attribute__((cleanup(ledger_free)))

/*
 * Read the record NAME. Returns false if it has gone since it was listed. One that cannot be read
 * is marked as damaged, and holds only what its name says.
 */
bool ledger_read(const struct ledger_name *name, struct job *job);

/* Only its SLUID, which is much cheaper. SLUID stays as it is if the record cannot be read. */
void ledger_read_sluid(const struct ledger_name *name, char sluid[static JOB_SLUID_MAX]);

/* The newest live record of job ID. Returns 0, -ENOENT if there is none, or -EBADMSG. */
int ledger_find_live(uint32_t id, struct job *job);

/* Write or replace JOB's record. While its state changes, a reader may see it twice or never. */
int ledger_put(const struct job *job);
int ledger_remove(const struct job *job);

/* Returns 0 or -EINVAL. Pure. */
int ledger_name_parse(const char *text, struct ledger_name *name);

/* The users who have ever run a job here, each with their first job. This outlives a reboot. */
int ledger_add_owner(const struct job *job);
int ledger_list_owners(struct strings *names);
int ledger_read_owner(const char *name, struct job *job);
