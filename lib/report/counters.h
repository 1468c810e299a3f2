/* Running totals of the events, for the metrics. A store that is lost or torn starts from zero. */
#pragma once

#include "report/event.h"
#include "sys/deadline.h"

enum {
	COUNTERS_PROGRAMS = 7,
	COUNTERS_BUCKETS = 6,
	COUNTERS_MODES = SWEEP_ACT + 1,
};

extern const char *const counters_programs[COUNTERS_PROGRAMS];
extern const char *const counters_modes[COUNTERS_MODES];
extern const int64_t counters_bucket_us[COUNTERS_BUCKETS];

struct counters_program {
	int64_t runs;
	int64_t failures;
	int64_t duration_us;
	int64_t within[COUNTERS_BUCKETS]; /* runs that took no longer than each bucket */
	int64_t last_run_s;
};

struct counters {
	int64_t events;
	struct counters_program programs[COUNTERS_PROGRAMS];
	int64_t removed[COUNTERS_MODES][SWEEP_KINDS];
	int64_t bytes[COUNTERS_MODES];
};

/* Add EVENT, which took DURATION_US and ended at NOW_S, to COUNTERS. Pure. */
void counters_add(struct counters *counters, const struct event *event, int64_t duration_us,
		  int64_t now_s);

/* Add EVENT, unless it is NULL, to the stored totals and read them. Returns 0 or -errno. */
int counters_update(const struct event *event, struct counters *counters, struct deadline deadline);
