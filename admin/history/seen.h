/* Remember a number for each of very many keys, in fixed memory. When full, it forgets some. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	SEEN_BITS = 19
};

/* Starts zeroed. Only the pages that are touched take memory, and there are 8 MiB of them. */
struct seen {
	struct seen_slot {
		uint64_t hash;
		uint64_t number;
	} slots[1 << SEEN_BITS];
	bool has_forgotten;
};

/* The number that is kept for KEY, which is 0 at first. It is valid until the next call. */
uint64_t *seen_number(struct seen *seen, const char *key);

/* Whether KEY comes for the first time. */
bool seen_is_new(struct seen *seen, const char *key);
