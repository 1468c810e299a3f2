/* The metrics file, for the text file collector of Prometheus's node exporter. */
#pragma once

#include <stdio.h>

#include "config/config.h"
#include "report/check_record.h"
#include "report/counters.h"

struct metrics_check {
	const struct config_check *check;
	struct check_record last;
};

/* A negative gauge could not be read, and is left out. */
struct metrics {
	struct counters counters;
	const struct metrics_check *checks; /* those that have run since the boot */
	size_t check_count;
	bool config_valid;
	bool enforcing;
	int64_t owed;
	int64_t trash;
	int64_t faults;
};

/* Print METRICS in Prometheus's text format. */
void metrics_print(FILE *out, const struct metrics *metrics);

/*
 * Count EVENT and bring the file up to date, if CONFIG asks for metrics. A dead mount costs three
 * seconds, and nothing keeps it more than a quarter of a second past DEADLINE. Returns 0 or -errno,
 * which is worth a warning but must not fail a hook.
 */
int metrics_record(const struct event *event, const struct config *config,
		   struct deadline deadline);
