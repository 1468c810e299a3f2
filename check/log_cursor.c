#include "check/log_cursor.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "state/state.h"

#define CURSORS STATE_RUNTIME "/cursors"
#define CURSOR_KIND "cursor"
#define NAME_OF(probe) STATE_FILE_NAME(CHECK_CAUSE((probe)->check))

enum {
	CURSOR_VERSION = 1
};

int log_cursor_open(struct log_cursor *cursor, struct probe *probe, uint64_t fingerprint,
		    struct record *record)
{
	int64_t stored = 0;
	int64_t next = 0;

	cursor->probe = probe;
	cursor->fingerprint = fingerprint & INT64_MAX;
	cursor->opened_ms = monotonic_ms();
	if (state_load(CURSORS, NAME_OF(probe), CURSOR_KIND, CURSOR_VERSION, record) < 0 ||
	    record_get_number(record, "fingerprint", 0, INT64_MAX, &stored) < 0 ||
	    (uint64_t)stored != cursor->fingerprint ||
	    record_get_number(record, "read_ms", 0, INT64_MAX, &cursor->last_read_ms) < 0 ||
	    record_get_number(record, "next", 0, INT64_MAX, &next) < 0)
		record->length = 0;
	return kmsg_open(&cursor->log, TEXT("%s" KMSG_PATH, probe->root), next);
}

static bool names_check(const char *text, const struct config_head *head)
{
	const char *name = head->section->name;

	return strcmp(text, head->title ? TEXT("%s %s", name, head->title) : name) == 0;
}

int log_cursor_next(struct log_cursor *cursor, struct kmsg_message *message)
{
	int rc;

	while ((rc = kmsg_next(&cursor->log, message)) > 0) {
		/* The kernel's clock drifts from the monotonic one, by minutes over months. */
		message->at_ms = MAX(MIN(message->at_ms, cursor->opened_ms), cursor->last_read_ms);

		const char *cleared = text_after(message->text, LOG_CURSOR_CLEAR);
		if (!cleared)
			return LOG_CURSOR_MESSAGE;
		if (names_check(cleared, &cursor->probe->check->head))
			return LOG_CURSOR_CLEARED;
	}
	return rc;
}

void log_cursor_start_record(const struct log_cursor *cursor, struct record *record)
{
	record_start(record, CURSOR_KIND, CURSOR_VERSION);
	record_put_number(record, "fingerprint", (int64_t)cursor->fingerprint);
	record_put_number(record, "read_ms", cursor->opened_ms);
	record_put_number(record, "next", cursor->log.next);
}

/* If this fails, the next run comes to the same result from the older record. */
void log_cursor_store(const struct log_cursor *cursor, struct record *record)
{
	if (cursor->probe->may_store)
		(void)state_store(CURSORS, NAME_OF(cursor->probe), record, FILE_CACHED);
}
