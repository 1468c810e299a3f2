/* Memory that lives as long as a configuration, so that overriding a value frees nothing. */
#pragma once

#include "config/config.h"

/* Each returns NULL without memory. New memory is zeroed. */
void *config_alloc(struct config *config, size_t size);
char *config_strdup(struct config *config, const char *text);

/* Add TEXT, which is not copied, to LIST. Returns 0 or -ENOMEM. */
int config_list_add(struct config *config, struct config_list *list, char *text);

/* Make LIST empty. Returns 0 or -ENOMEM. */
int config_list_clear(struct config *config, struct config_list *list);
