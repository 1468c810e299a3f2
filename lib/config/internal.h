/* For lib/config alone: the memory that a configuration owns, and the text of its errors. */
#pragma once

#include "config/config.h"
#include "sys/text.h"

enum {
	CONFIG_BUILT_IN_SWEEPS = 4, /* they come first in config.sweeps */
};

/*
 * Zeroed memory that lives until config_free(), so that overriding a value need free nothing.
 * Each returns NULL if memory runs out.
 */
void *config_alloc(struct config *config, size_t size);
char *config_strdup(struct config *config, const char *text);

/* Make LIST empty, or add TEXT to it without copying TEXT. Each returns 0 or -ENOMEM. */
int config_list_clear(struct config *config, struct config_list *list);
int config_list_add(struct config *config, struct config_list *list, char *text);

/* Remember where VALUE, as config_origin_of() takes it, is given. Returns 0 or -ENOMEM. */
int config_note_origin(struct config *config, const void *value, struct config_origin origin);

/* config_fail() for RC, a negative errno. Returns RC. */
int config_fail_errno(struct config_error *error, int rc);

/* The same for a key or section NAME that its file already has on FIRST_LINE. Returns -EINVAL. */
int config_fail_repeated(struct config_error *error, unsigned line, const char *name,
			 unsigned first_line);
