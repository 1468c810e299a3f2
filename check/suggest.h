/* Checks that describe this node, for `tidynode check --suggest`. */
#pragma once

#include "config/config.h"

/*
 * Set *TEXT, which the caller frees, to sections for conf.d that describe this node as it is now. A
 * kind of check that does not finish in time gives a comment instead. Returns 0 or -errno.
 */
int suggest_checks(const struct config *config, char **text);
