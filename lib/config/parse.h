/* Filling a configuration: first the defaults, and then each file, which overrides key by key. */
#pragma once

#include "config/config.h"

/* Each returns 0, or -errno with ERROR filled. After an error, CONFIG can only be freed. */

/* CONFIG starts zeroed. */
int config_set_defaults(struct config *config, struct config_error *error);

enum config_reading {
	CONFIG_FOR_ITS_NODES,
	CONFIG_ON_TRIAL, /* whatever its nodes, and without the files that come before it there */
};

/*
 * Apply the SIZE bytes of TEXT, which a NUL follows, to CONFIG, and add NAME to its files. If it is
 * for other nodes, only add NAME to the other files.
 */
int config_parse(struct config *config, const char *name, const char *text, size_t size,
		 enum config_reading reading, struct config_error *error);
