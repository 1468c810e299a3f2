/* The times that rule an eviction. */
#pragma once

#include "evict/options.h"
#include "evict/scheduler.h"

struct timing {
	int64_t timeout_ms;	  /* for a save */
	int64_t limit_in_ms;	  /* until --before-limit evicts, or NOT_GIVEN */
	int64_t limit_timeout_ms; /* for the save that follows that, if no SIGTERM comes */
};

/* Returns 0, or -EINVAL after logging why --before-limit cannot work. */
int timing_plan(struct timing *timing, const struct evict_options *options,
		const struct scheduler *scheduler);
