/*
 * The environment that Slurm gave a hook, stored for root alone, so that a later try of an action
 * or a check sees what the first one saw. KEY names what is to be tried. Failures are -errno.
 */
#pragma once

#include "sys/array.h"

/* VARIABLES is as `environ` is. If they do not all fit a record, the user's long ones are left out.
 */
int variables_store(const char *key, char *const variables[]);

/* Add them to VARIABLES, which starts zeroed, and then NULL. -ENOENT if none are stored. */
int variables_load(const char *key, struct strings *variables);

int variables_remove(const char *key);
