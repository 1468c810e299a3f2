/* The swept folders of the configuration. For workers: any of them may be a dead mount. */
#pragma once

#include "cleanup/pass.h"
#include "sweep/policy.h"

/*
 * Apply POLICY to each folder, with that folder's own keep, directories and max_age. One that never
 * answers holds up no other. Returns 0 or the first -errno.
 */
int folders_sweep(const struct pass *pass, struct sweep *sweep, const struct policy *policy);
