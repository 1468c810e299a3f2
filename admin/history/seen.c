#include "admin/history/seen.h"

#include "sys/scope.h"
#include "sys/text.h"

enum {
	PROBES = 32
};

uint64_t *seen_number(struct seen *seen, const char *key)
{
	uint64_t hash = text_hash(key);
	/* Keys that differ only at their ends have hashes that are close, until they are mixed. */
	size_t first = (size_t)(hash * 0x9e3779b97f4a7c15 >> (64 - SEEN_BITS));

	for (size_t i = first; i < first + PROBES; i++) {
		struct seen_slot *slot = &seen->slots[i % ARRAY_SIZE(seen->slots)];

		if (slot->hash == 0)
			slot->hash = hash;
		if (slot->hash == hash)
			return &slot->number;
	}
	seen->has_forgotten = true;
	seen->slots[first] = (struct seen_slot){ .hash = hash };
	return &seen->slots[first].number;
}

bool seen_is_new(struct seen *seen, const char *key)
{
	return (*seen_number(seen, key))++ == 0;
}
