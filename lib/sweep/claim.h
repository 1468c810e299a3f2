/* Make a folder in a place where users may have got there first, and may still be at work. */
#pragma once

#include <sys/types.h>

#include "sweep/place.h"

struct claim {
	uid_t uid;
	gid_t gid;
	mode_t mode;
};

/*
 * Move PLACE into its folder NAME, which then belongs to CLAIM's uid. One that does already is
 * left as it is. Anything else of that name is renamed to NAME.displaced.NUMBER, not removed: it
 * may be a bystander's. Returns 0 or -errno: -ENOENT if PLACE itself has been removed.
 */
int claim_folder(struct place *place, const char *name, const struct claim *claim);

/* Whether NAME is missing, or as a claim for a user has it halfway: root's, closed and empty. */
bool claim_is_unfinished(const struct place *place, const char *name);
