/*
 * Cleanups that are owed. A job's Prolog stores one before it makes anything, and it falls due when
 * the job is no longer live, so neither a killed Epilog nor a reboot can lose it. Failures are
 * -errno.
 */
#pragma once

#include "state/job.h"

enum owed_kind {
	OWED_JOB,    /* the steps that are left of one run */
	OWED_USER,   /* the user scope of the job's owner */
	OWED_IDLE,   /* the idle scope */
	OWED_ACTION, /* a site action that failed, to be tried again */
	OWED_SETUP,  /* the same for a job that could not be set up */
};

enum {
	OWED_ACTION_MAX = 256,
	OWED_WHY_MAX = 512
};

struct owed {
	enum owed_kind kind;
	struct job job;		      /* the run that it came from */
	char action[OWED_ACTION_MAX]; /* its name, with OWED_ACTION */
	bool before;		      /* the action failed in the Prolog */
	char why[OWED_WHY_MAX];	      /* one printable line; "" until a first try has failed */
};

const char *owed_kind_name(enum owed_kind kind);

/* Write OWED durably, in place of any for the same run, user, node or action. */
int owed_put(const struct owed *owed);
int owed_remove(const struct owed *owed);

/* Read OWED again, as it is stored now. -ENOENT means that it has been done. */
int owed_reload(struct owed *owed);

/* Each adds names for owed_read() to NAMES, which starts zeroed. */
int owed_list(struct strings *names);

/* Only the OWED_JOB of job ID, one for each run. */
int owed_list_of_job(uint32_t id, struct strings *names);

/* All but the OWED_JOB of the jobs that have a live record. */
int owed_list_due(struct strings *names);

/* -ENOENT means that it has been done since it was listed. A damaged file is left where it is. */
int owed_read(const char *name, struct owed *owed);

/* The same from the unparsed text of RECORD. */
int owed_parse(struct record *record, struct owed *owed);
