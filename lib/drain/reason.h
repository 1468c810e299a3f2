/* The text of a node's reason: whatever someone else wrote, then "; tidynode: " and ours. Pure. */
#pragma once

#include <stdbool.h>

#include "drain/fault.h"

#define REASON_MARK "tidynode: "

enum {
	REASON_MAX = 1024 /* for our part */
};

/* Our part for FAULTS: "tidynode: FIRST; SECOND; and 3 more", or "" if there are none. */
void reason_from_faults(char ours[static REASON_MAX], const struct faults *faults);

/* Whether REASON is OURS, or someone's text that OURS was put after. Never if OURS is empty. */
bool reason_ends_with(const char *reason, const char *ours);

/*
 * REASON with OLD, our last part, taken out and FRESH put at its end. Either may be empty. The
 * caller frees the result, which is NULL without memory.
 */
char *reason_replace(const char *reason, const char *old, const char *fresh);
