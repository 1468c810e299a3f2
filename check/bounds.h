/* Comparisons that several kinds of check make, in the same words. */
#pragma once

#include "check/kind.h"

/* In bytes. A MAX of 0 is no limit. */
struct size_bounds {
	uint64_t min;
	uint64_t max;
};

/* Fail PROBE unless FOUND lies within BOUNDS. WHAT follows the size, as "of swap" does. */
void bounds_expect(struct probe *probe, const char *what, struct size_bounds bounds,
		   uint64_t found);

/* Judge NAME, one of the things that a check's title matches. */
typedef void bounds_judge(struct probe *probe, const char *name);

/* Whether TITLE is a glob. */
bool bounds_is_glob(const char *title);

/*
 * Fail PROBE unless MIN_COUNT of NAMES pass JUDGE. If that is 0, there must be one at least, and
 * all must pass.
 */
void bounds_expect_count(struct probe *probe, const struct strings *names, unsigned min_count,
			 bounds_judge *judge);
