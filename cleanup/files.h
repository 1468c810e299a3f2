/* The swept folders of the configuration. For workers only: any of them may be a dead mount. */
#pragma once

#include "cleanup/rules.h"
#include "cleanup/run.h"

/*
 * Apply RULE to each folder, with that folder's own keep, directories and max_age. One that never
 * answers holds up no other. Unless OWNER is NULL, its user's folders with `remove = no` stay.
 * Returns 0 or the first -errno.
 */
int files_sweep(const struct run *run, struct sweep *sweep, const struct file_rule *rule,
		const struct job *owner);
