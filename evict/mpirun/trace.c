#include "evict/mpirun/trace.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static struct {
	enum trace_level most_detailed;
	char host[HOST_NAME_MAX + 1];
	int slot;
} tracer;

void trace_setup(enum trace_level most_detailed, int slot)
{
	tracer.most_detailed = most_detailed;
	(void)gethostname(tracer.host, sizeof(tracer.host) - 1);
	tracer.slot = slot;
}

void trace_line(enum trace_level level, const char *format, ...)
{
	if (level > tracer.most_detailed)
		return;

	struct timespec now;
	struct tm local;
	char when[32];

	(void)clock_gettime(CLOCK_REALTIME, &now);
	(void)strftime(when, sizeof(when), "%F %T", localtime_r(&now.tv_sec, &local));
	printf("%s.%03ld %s slot %d: ", when, now.tv_nsec / 1000000, tracer.host, tracer.slot);

	va_list arguments;
	va_start(arguments, format);
	(void)vprintf(format, arguments);
	va_end(arguments);
	(void)putchar('\n');
	(void)fflush(stdout);
}
