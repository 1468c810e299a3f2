/* What to tell the controller next, and whether a drain may be lifted. Pure. */
#pragma once

#include "config/config.h"
#include "drain/memory.h"
#include "slurm/controller.h"

enum plan_step {
	PLAN_LEAVE,  /* the controller has what it should have */
	PLAN_WAIT,   /* the faults are gone, but the node is down or due to reboot */
	PLAN_WRITE,  /* make CHANGE, with OURS in place of our last part; then read back */
	PLAN_RESUME, /* lift the drain */
};

struct plan {
	enum plan_step step;
	bool own;	    /* nobody else has a hand in this drain */
	bool worn_out;	    /* max_resumes keeps this drain in place, however long it lasts */
	const char *reason; /* what to build on: the node's, or "" if that does not count */
	char ours[REASON_MAX];
	enum controller_change change;
	const char *why_not; /* what keeps a node without faults out of service, or NULL */
};

struct plan_facts {
	const struct config *config;
	const struct controller_state *state;
	const struct drain_memory *memory;
	const struct drain_undelivered *undelivered; /* by an earlier hook */
	const char *wanted;			     /* from reason_from_faults() */
	int64_t now_s;
};

struct plan plan_next(const struct plan_facts *facts);
