/*
 * How far a check has read the kernel's log. That is stored in one record with what the check has
 * found there, so each message counts once, also when runs overlap or are killed, and still counts
 * after the kernel has overwritten it. The record goes with a reboot, as the log does.
 */
#pragma once

#include "check/kind.h"
#include "sys/kmsg.h"
#include "sys/record.h"

#define LOG_CURSOR_CLEAR "tidynode: clear "

struct log_cursor {
	struct probe *probe;
	uint64_t fingerprint;
	int64_t last_read_ms; /* when the run before this one began to read, or 0 */
	int64_t opened_ms;
	struct kmsg log;
};

static inline void log_cursor_close(struct log_cursor *cursor)
{
	kmsg_close(&cursor->log);
}
#define auto_log_cursor __attribute__((cleanup(log_cursor_close)))

/*
 * Go on where the check left off, with RECORD as it stored it. If it stored none with this
 * FINGERPRINT, RECORD is empty and the log is read from its start. Returns 0 or -errno.
 */
int log_cursor_open(struct log_cursor *cursor, struct probe *probe, uint64_t fingerprint,
		    struct record *record);

enum {
	LOG_CURSOR_MESSAGE = 1,
	/* Root has written "tidynode: clear gpu" or the like. What came before counts no more. */
	LOG_CURSOR_CLEARED,
};

/* Returns one of the above, 0 at the end, or -errno. Times are on the monotonic clock. */
int log_cursor_next(struct log_cursor *cursor, struct kmsg_message *message);

/* Start RECORD, which the check adds its findings to and then stores. A dry run stores nothing. */
void log_cursor_start_record(const struct log_cursor *cursor, struct record *record);
void log_cursor_store(const struct log_cursor *cursor, struct record *record);
