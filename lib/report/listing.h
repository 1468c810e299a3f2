/*
 * The items that an event names: the first LISTING_MAX_PER_KIND of each kind that went or failed
 * to. It starts zeroed, holds no pointer and is whole at every instant, as a killed worker needs.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "sweep/sweep.h"

enum {
	LISTING_MAX_PER_KIND = 1000,
	LISTING_NAMES_BYTES = 256 * 1024
};

struct listing_entry {
	enum sweep_kind kind;
	enum sweep_verdict verdict;
	int error;
	uid_t uid;
	int id;
	uint64_t bytes;
	size_t name_at;
};

struct listing {
	_Atomic size_t count;
	bool cut; /* there were more */
	size_t per_kind[SWEEP_KINDS];
	size_t names_used;
	struct listing_entry entries[SWEEP_KINDS * LISTING_MAX_PER_KIND];
	char names[LISTING_NAMES_BYTES];
};

/* A sweep_observer whose DATA is the listing. */
bool listing_observe(const struct sweep_item *item, void *data);

struct sweep_item listing_item(const struct listing *listing, size_t index);
