/* One scratch folder, of a job or of its user, as the Prolog records it. */
#pragma once

#include <limits.h>

#include "state/setup.h"

enum {
	SCRATCH_MAX = 8,
	SCRATCH_TITLE_SIZE = 32,
};

enum scratch_life {
	SCRATCH_OF_JOB,	 /* it goes with the job, or when --keep-scratch has run out */
	SCRATCH_UNKEPT,	 /* it goes with the job, although the job can keep others */
	SCRATCH_OF_USER, /* it goes after its user's last job */
	SCRATCH_LASTING, /* it is the user's, and stays */
};

struct scratch {
	char path[PATH_MAX];		/* "" for none */
	char title[SCRATCH_TITLE_SIZE]; /* "" for the untitled section */
	char variables[TEXT_MAX];	/* to be set to the path; a space follows each name */
	enum scratch_life life;
	bool must_be_local; /* it is a user's that is to go, and has the same path on other nodes */
	struct size_limit limit;
};

/* Write or read the folder number INDEX of a record. One that the record lacks has no path. */
void scratch_put(struct record *record, size_t index, const struct scratch *scratch);
int scratch_get(const struct record *record, size_t index, struct scratch *scratch);

bool scratch_is_users(const struct scratch *scratch);

/*
 * A user's folder outlives the job that made it, and the configuration may change meanwhile. So it
 * has a record of its own, from before it is made until it has been removed. The caller holds the
 * user's lock. Failures are -errno.
 */
int scratch_remember(uid_t uid, const struct scratch *scratch);

/* Add to NAMES the name of each record of UID's, for the two functions that follow. */
int scratch_list_remembered(uid_t uid, struct strings *names);
int scratch_read_remembered(const char *name, struct scratch *scratch);
int scratch_forget(const char *name);
