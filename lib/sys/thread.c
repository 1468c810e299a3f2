#include "sys/thread.h"

#include <time.h>

bool thread_join_within(pthread_t thread, int64_t patience_ms)
{
	struct timespec limit;

	/* glibc 2.28 can wait only by the time of day. */
	(void)clock_gettime(CLOCK_REALTIME, &limit);
	int64_t nanoseconds = limit.tv_nsec + patience_ms * 1000000;
	limit.tv_sec += (time_t)(nanoseconds / 1000000000);
	limit.tv_nsec = (long)(nanoseconds % 1000000000);
	return pthread_timedjoin_np(thread, NULL, &limit) == 0;
}
