/*
 * What an InfiniBand port's counters have gained lately. The kernel has only totals, so each rise
 * is stored with the time at which it was seen.
 */
#pragma once

#include "check/kind.h"

enum {
	PORT_MAX_RISES = 64
};

struct port_counts {
	uint64_t errors;
	uint64_t link_downs;
};

/* It starts zeroed. */
struct port_history {
	bool has_totals;
	struct port_counts totals; /* when they were last read */
	size_t count;
	struct port_rise {
		int64_t at_ms; /* since boot */
		struct port_counts by;
	} rises[PORT_MAX_RISES];
};

/* Add TOTALS, read at NOW_MS, to HISTORY. Returns the rise within the last WINDOW_MS. Pure. */
struct port_counts port_history_add(struct port_history *history, struct port_counts totals,
				    int64_t now_ms, int64_t window_ms);

/*
 * Read the counters of the port whose folder in /sys is FOLDER, and fill RISE. The first reading
 * after a boot has none. Returns 0 or -errno.
 */
int port_counters_rise(const struct probe *probe, const char *folder, int64_t window_ms,
		       struct port_counts *rise);
