/* The defaults, and the records that each file's sections are laid over. */
#pragma once

#include "config/schema.h"

enum {
	CONFIG_BUILT_IN_SWEEPS = 4, /* the first ones */
};

/* Each returns 0, or -errno with ERROR filled. */

/* Give a zeroed CONFIG its defaults. */
int config_merge_defaults(struct config *config, struct config_error *error);

/*
 * Set *RECORD to where the keys of the section that HEAD describes go. That is the record of an
 * earlier file with the same title, or else a new one with the defaults. The title is copied.
 */
int config_merge_open(struct config *config, struct config_head head, void **record,
		      struct config_error *error);

/* Refuse a RECORD that lacks what its section needs. */
int config_merge_close(struct config_head head, const void *record, struct config_error *error);
