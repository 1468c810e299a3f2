/* Bring the node's state and reason in Slurm into line with its faults. */
#pragma once

#include "config/config.h"
#include "drain/plan.h"
#include "slurm/node.h"
#include "sys/deadline.h"

enum drain_caller {
	DRAIN_FOR_HOOK,	      /* has set a fault and will exit 1, whatever comes of this */
	DRAIN_FOR_CHECK,      /* anyone else: also lifts a drain whose causes are gone */
	DRAIN_FOR_SOUND_NODE, /* the same after every check has passed, which may adopt a drain */
};

enum drain_action {
	DRAIN_NONE,	   /* no fault, and no drain of ours */
	DRAIN_DRAINED,	   /* the reason, new or unchanged, names the faults */
	DRAIN_RESUMED,	   /* our drain was lifted */
	DRAIN_KEPT,	   /* the node stays out of service for another cause than its faults */
	DRAIN_UNDELIVERED, /* the next check tries again */
};

struct drain_outcome {
	enum drain_action action;
	bool changed;		 /* the controller was told something new */
	char reason[REASON_MAX]; /* our part, or the one that was lifted */
	char detail[256];	 /* why it is kept or undelivered */
};

/*
 * Returns 0, or -errno if the outcome is DRAIN_UNDELIVERED. With no fault and no drain of ours it
 * makes no call, but for one after each boot if no drain is on record. Each call gets
 * drain.timeout, and a dead controller costs one such wait.
 */
int drain_publish(const struct config *config, const struct node *node, enum drain_caller caller,
		  struct deadline deadline, struct drain_outcome *outcome);

/* What DRAIN_FOR_CHECK would do if the node had FAULTS. It only reads. */
int drain_preview(const struct config *config, const struct node *node, const struct faults *faults,
		  struct deadline deadline, struct drain_outcome *outcome);

/* Whether the node may bear a drain of ours that is not on record. Makes no call. */
bool drain_may_be_forgotten(void);

/* Whether the last check found such a drain. */
bool drain_is_forgotten(void);

/* Whether there is a fault, or a held one that the controller has not been told of. */
bool drain_is_wanted(char reason[static REASON_MAX]);

/* When work must stop, so that a drain can still follow before END. */
struct deadline drain_leave_time(const struct config *config, struct deadline end);

/* "none", "drained", "resumed", "kept" or "undelivered". */
const char *drain_action_name(enum drain_action action);
