/* Turning the text of a value into its field. */
#pragma once

#include "config/schema.h"

/* Where a value goes, and where it comes from. */
struct config_target {
	struct config *config;
	void *record;
	const struct config_key *key;
	unsigned line;
	struct config_error *error;
};

/* Each returns 0, or -errno with the target's error filled. */

/* Empty the target, which is a list or flags. */
int config_value_clear(const struct config_target *target);

/* Set the target to TEXT, or add TEXT to it if it is a list or flags. */
int config_value_put(const struct config_target *target, const char *text);

/* Give the target its default. */
int config_value_reset(const struct config_target *target);

/* Copy TEXT into the configuration's pool once the key's vet has passed it. */
int config_value_text(const struct config_target *target, const char *text, char **copy);
