/* The metrics in Prometheus's text format. */
#pragma once

#include <stdio.h>

#include "report/counters.h"

/* A negative gauge could not be read, and is left out. */
struct metrics {
	struct counters counters;
	bool config_valid;
	bool enforcing;
	int64_t owed;
	int64_t trash;
	int64_t faults;
};

void metrics_print(FILE *out, const struct metrics *metrics);
