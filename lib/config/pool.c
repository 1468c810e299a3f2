#include "config/pool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct config_block {
	struct config_block *next;
	max_align_t data[];
};

void *config_alloc(struct config *config, size_t size)
{
	struct config_block *block = calloc(1, sizeof(*block) + size);
	if (!block)
		return NULL;

	block->next = config->blocks;
	config->blocks = block;
	return block->data;
}

char *config_strdup(struct config *config, const char *text)
{
	size_t size = strlen(text) + 1;
	char *copy = config_alloc(config, size);

	return copy ? memcpy(copy, text, size) : NULL;
}

int config_list_clear(struct config *config, struct config_list *list)
{
	*list = (struct config_list){ .items = config_alloc(config, sizeof(char *)) };
	return list->items ? 0 : -ENOMEM;
}

int config_list_add(struct config *config, struct config_list *list, char *text)
{
	/* With its NULL, a list has a power of two of slots. */
	size_t used = list->count + 1;

	if ((used & (used - 1)) == 0) {
		char **items = config_alloc(config, 2 * used * sizeof(char *));
		if (!items)
			return -ENOMEM;
		for (size_t i = 0; i < list->count; i++)
			items[i] = list->items[i];
		list->items = items;
	}
	list->items[list->count++] = text;
	return 0;
}

void config_free(struct config *config)
{
	while (config && config->blocks) {
		struct config_block *block = config->blocks;

		config->blocks = block->next;
		free(block);
	}
	free(config);
}
