/* For lib/config alone: what must hold between the keys and sections of the job folders. */
#pragma once

#include "config/config.h"

/* Each is the `validate` of a section (see config/schema.h). */
const char *config_validate_untitled_scratch(const void *record);
const char *config_validate_scratch(const void *record);
const char *config_validate_private(const void *record);
const char *config_validate_sweep(const void *record);

/* Once all files have been read. Returns 0, or -EINVAL with ERROR filled. */
int config_validate_folders(const struct config *config, struct config_error *error);
