#include "sys/array.h"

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
