/* What a configuration must agree with outside its own text. */
#pragma once

#include "config/config.h"

/*
 * Refuse an action whose program cannot be run, and a sweep of the home of an account in the file
 * PASSWD. Returns 0, or -EINVAL with ERROR filled.
 */
int config_check_world(const struct config *config, const char *passwd, struct config_error *error);
