/* /proc/meminfo, for the memory and swap checks. */
#pragma once

#include "check/kind.h"

/* In bytes. */
struct meminfo {
	uint64_t total;
	uint64_t available;
	uint64_t free; /* with the buffers and the page cache */
	uint64_t swap_total;
	uint64_t swap_free;
};

/* Returns 0 or -errno. */
int meminfo_read(const struct probe *probe, struct meminfo *memory);
