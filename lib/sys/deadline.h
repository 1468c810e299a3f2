/* Points on the monotonic clock by which a wait must end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct deadline {
	int64_t at_ms;
};

#define DEADLINE_NEVER ((struct deadline){ INT64_MAX })

/* The monotonic clock, for measuring. */
int64_t monotonic_us(void);
int64_t monotonic_ms(void);

/* DURATION_MS from now. INT64_MAX means never. */
struct deadline deadline_in(int64_t duration_ms);
struct deadline deadline_earlier(struct deadline one, struct deadline other);
bool deadline_passed(struct deadline deadline);

/* What is left, from 0 to INT_MAX, as poll() wants it. */
int deadline_left_ms(struct deadline deadline);

/*
 * Pause between two looks at a condition that the kernel cannot announce. *PAUSE_US starts as 0 and
 * grows from 0.1 ms to 10 ms. Returns false, without a pause, once DEADLINE has passed.
 */
bool deadline_pause(struct deadline deadline, int64_t *pause_us);
