/* Growing arrays: a pointer that starts as NULL, a count that starts as 0. Release with free(). */
#pragma once

#include <stddef.h>

/* Append a zeroed element to ITEMS and raise COUNT. Gives the element, or NULL without memory. */
#define array_push(items, count)                                                           \
	({                                                                                 \
		__typeof__(items) grown_ = array_grow((items), (count), sizeof(*(items))); \
		if (grown_)                                                                \
			(items) = grown_;                                                  \
		grown_ ? &grown_[(count)++] : NULL;                                        \
	})

/* Returns ITEMS, perhaps moved, with a zeroed element at COUNT; or NULL, and ITEMS stays valid. */
void *array_grow(void *items, size_t count, size_t item_size);

/* A list that owns its strings. It starts zeroed. */
struct strings {
	char **items;
	size_t count;
};

/* Append a copy of TEXT. NULL is appended as it is, to end an argv. Returns 0 or -ENOMEM. */
int strings_add(struct strings *list, const char *text);

void strings_free(struct strings *list);
#define auto_strings __attribute__((cleanup(strings_free)))
