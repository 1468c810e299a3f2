/*
 * Remove entries from a file tree, on several threads once there is enough to do.
 *
 * The walk follows no symbolic link, crosses no mount, and survives a tree that changes under it.
 * It holds at most about 300 descriptors. Its memory does not grow with the number of files, only
 * with the folders that lie deeper than 32 levels, by some 100 bytes each.
 *
 * Both calls return 0 or the first -errno. What stays by the policy is no error, nor is a mount.
 */
#pragma once

#include "sweep/place.h"
#include "sweep/policy.h"
#include "sweep/sweep.h"

/* Apply POLICY to all that is in ROOT. ROOT itself stays. */
int tree_sweep(struct sweep *sweep, const struct place *root, const struct policy *policy);

/* Apply POLICY to PARENT's entry NAME, if it exists, and all in it. NULL means each entry. */
int tree_sweep_entry(struct sweep *sweep, const struct place *parent, const char *name,
		     const struct policy *policy);
