/* Reading one file with libconfuse. */
#pragma once

#include "config/config.h"

/*
 * Lay the SIZE bytes of TEXT, which a NUL follows, over CONFIG and add NAME to its files.
 * Returns 0, or -errno with ERROR filled and CONFIG fit only to be freed.
 */
int config_parse(struct config *config, const char *name, const char *text, size_t size,
		 struct config_error *error);
