/* --rehearse: run, evict and resume a command with no scheduler, and find out how it saves. */
#pragma once

#include "evict/options.h"

/* Returns EXIT_SUCCESS if a way to save was shown to work, and otherwise another exit code. */
int rehearse(const struct evict_options *options);
