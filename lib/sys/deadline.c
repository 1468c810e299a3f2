#include "sys/deadline.h"

#include <limits.h>
#include <sys/param.h>
#include <time.h>

enum {
	FIRST_PAUSE_US = 100,
	LONGEST_PAUSE_US = 10000
};

int64_t monotonic_us(void)
{
	struct timespec now;

	(void)clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t monotonic_ms(void)
{
	return monotonic_us() / 1000;
}

struct deadline deadline_in(int64_t duration_ms)
{
	struct deadline deadline;

	if (__builtin_add_overflow(monotonic_ms(), duration_ms, &deadline.at_ms))
		return DEADLINE_NEVER;
	return deadline;
}

struct deadline deadline_earlier(struct deadline one, struct deadline other)
{
	return one.at_ms < other.at_ms ? one : other;
}

bool deadline_passed(struct deadline deadline)
{
	return monotonic_ms() >= deadline.at_ms;
}

int deadline_left_ms(struct deadline deadline)
{
	int64_t now_ms = monotonic_ms();

	return deadline.at_ms <= now_ms ? 0 : (int)MIN(deadline.at_ms - now_ms, INT_MAX);
}

bool deadline_pause(struct deadline deadline, int64_t *pause_us)
{
	int64_t left_us = (int64_t)deadline_left_ms(deadline) * 1000;
	if (left_us == 0)
		return false;

	*pause_us = MIN(MAX(*pause_us * 2, FIRST_PAUSE_US), LONGEST_PAUSE_US);
	struct timespec pause = { .tv_nsec = (long)MIN(*pause_us, left_us) * 1000 };
	(void)nanosleep(&pause, NULL);
	return true;
}
