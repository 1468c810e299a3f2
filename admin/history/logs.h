/* The event log and its rotated files. */
#pragma once

#include <limits.h>

#include "admin/history/query.h"

struct log_file {
	int fd;
	char name[NAME_MAX + 1];
	char first_time[QUERY_TIME_MAX]; /* of its first event; "" if it has none */
};

struct logs {
	struct log_file *files; /* oldest first */
	size_t count;
	bool incomplete; /* a file could not be read, and a message has said so */
};

#define auto_logs __attribute__((cleanup(logs_close)))

/*
 * Open the logs in FOLDER that were written to since SINCE_S, all at once, so that a rotation
 * during the reading loses nothing. LOGS starts zeroed. Returns 0, also without FOLDER, or -errno.
 */
int logs_open(struct logs *logs, const char *folder, time_t since_s);
void logs_close(struct logs *logs);
