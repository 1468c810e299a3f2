/* What --verbose and --debug print: lines on standard output with the time, host and slot. */
#pragma once

#include "sys/text.h"

enum trace_level {
	TRACE_NOTHING,
	TRACE_VERBOSE,
	TRACE_DEBUG,
};

void trace_setup(enum trace_level most_detailed, int slot);
void trace_line(enum trace_level level, const char *format, ...) printf_like(2);

#define trace_verbose(...) trace_line(TRACE_VERBOSE, __VA_ARGS__)
#define trace_debug(...) trace_line(TRACE_DEBUG, __VA_ARGS__)
