#include "report/listing.h"

#include <string.h>

static bool is_listed(enum sweep_verdict verdict)
{
	return verdict == SWEEP_REMOVED || verdict == SWEEP_TRASHED || verdict == SWEEP_SURVIVED ||
	       verdict == SWEEP_FAILED;
}

bool listing_observe(const struct sweep_item *item, void *data)
{
	struct listing *listing = data;
	if (!is_listed(item->verdict))
		return true;

	size_t name_size = strlen(item->name) + 1;
	if (listing->per_kind[item->kind] == LISTING_MAX_PER_KIND ||
	    name_size > sizeof(listing->names) - listing->names_used) {
		listing->cut = true;
		return false;
	}

	memcpy(listing->names + listing->names_used, item->name, name_size);
	listing->entries[listing->count] = (struct listing_entry){
		.kind = item->kind,
		.verdict = item->verdict,
		.error = item->error,
		.uid = item->uid,
		.id = item->id,
		.bytes = item->bytes,
		.name_at = listing->names_used,
	};
	listing->names_used += name_size;
	listing->per_kind[item->kind]++;
	listing->count++;
	return true;
}

struct sweep_item listing_item(const struct listing *listing, size_t index)
{
	const struct listing_entry *entry = &listing->entries[index];

	return (struct sweep_item){
		.kind = entry->kind,
		.verdict = entry->verdict,
		.error = entry->error,
		.uid = entry->uid,
		.id = entry->id,
		.name = listing->names + entry->name_at,
		.bytes = entry->bytes,
	};
}
