#include "sys/array.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void *array_grow(void *items, size_t count, size_t item_size)
{
	/* The capacity is the next power of two, so it need not be stored. */
	if ((count & (count - 1)) == 0)
		items = reallocarray(items, count ? count * 2 : 1, item_size);
	if (items)
		memset((char *)items + count * item_size, 0, item_size);
	return items;
}

int strings_add(struct strings *list, const char *text)
{
	char *copy = text ? strdup(text) : NULL;
	char **slot = copy || !text ? array_push(list->items, list->count) : NULL;

	if (slot)
		*slot = copy;
	else
		free(copy);
	return slot ? 0 : -ENOMEM;
}

void strings_free(struct strings *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct strings){ 0 };
}
