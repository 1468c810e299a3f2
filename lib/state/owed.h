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
	OWED_SEARCH, /* the owner's files in other users' large folders */
};

enum {
	OWED_ACTION_MAX = 256,
	OWED_WHY_MAX = 512,
	OWED_NAME_MAX = 80,
};

struct owed {
	enum owed_kind kind;
	struct job job;		      /* the run that it came from */
	char action[OWED_ACTION_MAX]; /* its name, with OWED_ACTION */
	bool before;		      /* the action failed in the Prolog */
	unsigned int copy;	/* tells failures of one action apart; see cleanup/actions.c */
	char why[OWED_WHY_MAX]; /* one printable line; "" until a first try has failed */
};

const char *owed_kind_name(enum owed_kind kind);

/* The name of its file, under which its hook's variables are stored too. Returns NAME. */
char *owed_name(char name[static OWED_NAME_MAX], const struct owed *owed);
#define OWED_NAME(owed) owed_name((char[OWED_NAME_MAX]){ 0 }, (owed))

/* Whether nothing is left but scratch that the job has asked to keep for a while yet. */
bool owed_is_kept_scratch(const struct owed *owed);

/*
 * Write OWED durably, in place of any with the same name. If /var/lib is full or read-only the
 * result is that error, but it is kept in /run until the next reboot.
 */
int owed_put(const struct owed *owed);
int owed_remove(const struct owed *owed);
int owed_remove_by_name(const char *name);

/* Read OWED again, as it is stored now. -ENOENT means that it has been done. */
int owed_reload(struct owed *owed);

/* Each adds names for owed_read() to NAMES, which starts zeroed. */
int owed_list(struct strings *names);

/* Only the OWED_JOB of job ID, one for each run. */
int owed_list_of_job(uint32_t id, struct strings *names);

/*
 * An array job can leave thousands of records of kept scratch. This leaves out those that were
 * marked since the node booted and are still kept, unless they are of the user OWNER.
 */
int owed_list_unmarked(uid_t owner, struct strings *names);

/* Mark OWED if it is kept scratch, and otherwise remove its mark. owed_put() does so too. */
void owed_mark_kept(const struct owed *owed);

enum owed_kept {
	OWED_WITH_KEPT,
	OWED_WITHOUT_MARKED,
};

/* All but the OWED_JOB of the jobs that have a live record. */
int owed_list_due(enum owed_kept kept, struct strings *names);

/* -ENOENT means that it has been done since it was listed. A damaged file is left where it is. */
int owed_read(const char *name, struct owed *owed);

/* The same from the unparsed text of RECORD. */
int owed_parse(struct record *record, struct owed *owed);
