/* One-line messages to standard error and, once asked for, to syslog. */
#pragma once

#include "sys/text.h"

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_INFO,
};

enum log_target {
	LOG_TO_STDERR = 1,
	LOG_TO_SYSLOG = 2,
};

/* Until this is called, lines up to LOG_LEVEL_INFO go to standard error under argv[0]'s name. */
void log_setup(const char *program, unsigned int targets, enum log_level most_detailed);

/*
 * Write "PROGRAM: MESSAGE" in one piece. Control characters become '?', so a line stays a line;
 * names that users chose still go through ESCAPED(). Keeps errno. Never waits long for syslog.
 */
void log_line(enum log_level level, const char *format, ...) printf_like(2);

#define log_error(...) log_line(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__)
