/* Checks that describe this node as it is now. */
#pragma once

#include "config/config.h"

/*
 * Set *TEXT, which the caller frees, to sections for conf.d. A kind of check whose look at the node
 * does not end in time gives a comment instead. Returns 0 or -errno.
 */
int health_suggest(const struct config *config, char **text);
