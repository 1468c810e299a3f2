/*
 * Cleanups that are owed. A job's debt is written by its Prolog and falls due when the job is no
 * longer live, so neither a killed Epilog nor a reboot can lose it. Failures are -errno.
 */
#pragma once

#include "ledger/job.h"

enum debt_kind {
	DEBT_JOB,    /* the duties of one run */
	DEBT_USER,   /* the user scope of the job's owner */
	DEBT_IDLE,   /* the idle scope */
	DEBT_ACTION, /* a site action that failed, to be tried again */
	DEBT_SETUP,  /* the same for a job that could not be set up */
};

enum {
	DEBT_ACTION_MAX = 256,
	DEBT_WHY_MAX = 512
};

struct debt {
	enum debt_kind kind;
	struct job job;		      /* the run that it came from */
	char action[DEBT_ACTION_MAX]; /* its name, with DEBT_ACTION */
	bool before;		      /* the action failed in the Prolog */
	char why[DEBT_WHY_MAX];	      /* one printable line; "" until a first try has failed */
};

const char *debt_kind_name(enum debt_kind kind);

/* Write DEBT durably, in place of any for the same run, user, node or action. */
int debt_put(const struct debt *debt);
int debt_remove(const struct debt *debt);

/* Read DEBT again, as it is stored now. -ENOENT means that it has been paid. */
int debt_reload(struct debt *debt);

/*
 * Call VISIT with each debt until it returns nonzero, and return that. A file that cannot be read
 * is passed over and kept; the result is then its error.
 */
int debt_each(int (*visit)(const struct debt *debt, void *data), void *data);

/* Only the DEBT_JOB of job ID. */
int debt_each_of_job(uint32_t id, int (*visit)(const struct debt *debt, void *data), void *data);

/* All but the DEBT_JOB of the jobs that have a live record, which are not even read. */
int debt_each_due(int (*visit)(const struct debt *debt, void *data), void *data);

/* The debt in the unparsed text of RECORD. */
int debt_parse(struct record *record, struct debt *debt);
