/*
 * What to tell the controller next, and whether a drain may be lifted. Pure.
 *
 * A node's reason is whatever someone else wrote, then "; tidynode: " and our part.
 */
#pragma once

#include "config/config.h"
#include "drain/fault.h"
#include "slurm/controller.h"

#define REASON_MARK "tidynode: "

enum {
	REASON_MAX = 1024,	 /* for our part */
	DRAIN_MAX_RESUMES = 256, /* that are remembered; a max_resumes above this is no limit */
};

/* What we have told the controller. */
struct drain_record {
	bool open;	       /* the controller must be looked at again, even without faults */
	bool own;	       /* nobody else had changed the drain when we last looked */
	bool resumes_used_up;  /* max_resumes kept this very drain in place */
	bool held;	       /* this very drain has had a fault with resume = no */
	bool forgotten;	       /* the node bears a drain of ours from before this record was lost */
	char ours[REASON_MAX]; /* our part of the reason, as read back */
	int64_t reason_time_s; /* as read back */
	char sent[REASON_MAX]; /* our part as written, until it has been read back */
	size_t resume_count;
	int64_t resumes_s[DRAIN_MAX_RESUMES]; /* oldest first */
};

/* What a hook could not tell it. This is stored apart, so that the hook need wait for no lock. */
struct drain_undelivered {
	char ours[REASON_MAX]; /* empty if there is none */
	int64_t since_s;
};

enum plan_step {
	PLAN_LEAVE,  /* the controller has what it should have */
	PLAN_WAIT,   /* Slurm has the node out of service, and a change now would get in its way */
	PLAN_WRITE,  /* make CHANGE, with OURS in place of our last part; then read back */
	PLAN_RESUME, /* lift the drain */
};

struct plan {
	enum plan_step step;
	bool own;	      /* nobody else has set or changed this drain */
	bool resumes_used_up; /* max_resumes keeps this drain in place, however long it lasts */
	bool held;	      /* likewise a fault with resume = no */
	bool forgotten;	      /* the drain is ours by its text, but not on record */
	const char *reason;   /* what to build on: the node's, or "" if that does not count */
	char ours[REASON_MAX];
	enum controller_change change;
	const char *why_not; /* what keeps a node without faults out of service, or NULL */
};

struct plan_facts {
	const struct config *config;
	const struct controller_state *state;
	const struct drain_record *stored;
	const struct drain_undelivered *undelivered; /* by an earlier hook */
	const char *wanted;			     /* from reason_from_faults() */
	int64_t now_s;
	bool hold;	  /* a fault with resume = no has not been delivered yet */
	bool checks_pass; /* every check has just passed */
};

/* Bring STORED up to date with STATE, which has just been read. This comes before plan_next(). */
void plan_read_back(struct drain_record *stored, const struct controller_state *state);

struct plan plan_next(const struct plan_facts *facts);

/* Note PLAN in STORED: before a PLAN_WRITE is sent, and after a PLAN_RESUME has been accepted. */
void plan_note(struct drain_record *stored, const struct plan *plan,
	       const struct controller_state *state, int64_t now_s);

/* How many drains we lifted in the day before NOW_S. */
size_t plan_count_resumes(const struct drain_record *stored, int64_t now_s);
void plan_add_resume(struct drain_record *stored, int64_t now_s);

/* Our part for FAULTS: "tidynode: FIRST; SECOND; and 3 more", or "" if there are none. */
void reason_from_faults(char ours[static REASON_MAX], const struct faults *faults);

/* Whether REASON is OURS, or someone's text that OURS was put after. Never if OURS is empty. */
bool reason_ends_with(const char *reason, const char *ours);

/*
 * REASON with OLD, our last part, taken out and FRESH put at its end. Either may be empty. The
 * caller frees the result, which is NULL without memory.
 */
char *reason_replace(const char *reason, const char *old, const char *fresh);
