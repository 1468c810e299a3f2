/*
 * Remove entries from a file tree, on several threads once there is enough to do.
 *
 * The walk follows no symbolic link, crosses no mount, and survives a tree that changes under it.
 * It holds at most about 600 descriptors. Its memory does not grow with the number of files, only
 * with the folders that lie deeper than 32 levels, by some 100 bytes each.
 *
 * What stays by the rule is no error, and nor is a mount. If the rule is in a hurry, only some 500
 * entries of other owners' folders are looked at, and the tally says whether there were more.
 */
#pragma once

#include "cleanup/rules.h"
#include "sys/safe_dir.h"

/*
 * Apply RULE to PARENT's entry NAME, if it exists, and to all in it. NULL means each entry. PARENT
 * itself stays. Returns 0 or the first -errno.
 */
int tree_sweep(struct sweep *sweep, const struct safe_dir *parent, const char *name,
	       const struct file_rule *rule);
