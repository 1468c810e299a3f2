/* Parsers for what the checks read in /proc and /sys. Pure. Each returns 0 or -EBADMSG. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	CPU_LIST_MAX = 16384 /* twice what Linux can be built for */
};

struct cpu_list {
	int count;
	bool has[CPU_LIST_MAX];
};

/* Add the CPUs of TEXT, such as "0-95,192-287", to LIST. */
int cpu_list_parse(const char *text, struct cpu_list *list);

/* In bytes. */
struct meminfo {
	uint64_t total;
	uint64_t available;
};

int meminfo_parse(const char *text, struct meminfo *memory);

/* An InfiniBand port's "200 Gb/sec (4X HDR)" or "2.5 Gb/sec (1X SDR)", rounded down. */
int port_rate_parse(const char *text, unsigned *rate_gbps);
