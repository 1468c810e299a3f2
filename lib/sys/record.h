/*
 * The text form of everything that is stored, but for the event log:
 *
 *	KIND VERSION
 *	KEY VALUE
 *	end
 *
 * In a value, \\ and \n stand for a backslash and a newline. A key may repeat. Readers pass over
 * keys that they do not know, so only a change of meaning needs a new version. The last line shows
 * that the text is whole; whatever follows it is ignored.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "sys/file.h"

enum {
	RECORD_MAX = 16384
};

/* Either being written or, after record_parse(), being read. */
struct record {
	size_t length;
	char text[RECORD_MAX];
};

void record_start(struct record *record, const char *kind, int version);
void record_put(struct record *record, const char *key, const char *value);
void record_put_number(struct record *record, const char *key, int64_t value);

/* Add the last line. Returns 0, or -EFBIG if anything did not fit. */
int record_finish(struct record *record);

/* record_finish(), then file_replace() with mode 0600. */
int record_write(struct record *record, int dir_fd, const char *name,
		 enum file_durability durability);

/*
 * Take apart the LENGTH bytes of TEXT, in place. Returns the version; or -ENOMSG for another kind
 * of file, -EPROTONOSUPPORT for a version above NEWEST_VERSION, -EBADMSG for a torn one.
 */
int record_parse(struct record *record, const char *kind, int newest_version);

/* file_read(), then record_parse(). */
int record_read(struct record *record, int dir_fd, const char *name, const char *kind,
		int newest_version);

/* Whether ERROR, from reading a record, says that the file is torn or is no such record. */
bool record_is_damaged(int error);

/* strerror(), with plain words for the errors above. ERROR is negative. */
const char *record_strerror(int error);

/* The first value of KEY, or NULL. record_next() gives the one after PREVIOUS. */
const char *record_get(const struct record *record, const char *key);
const char *record_next(const struct record *record, const char *key, const char *previous);

/* Each returns 0, or -EBADMSG when KEY is missing or its value does not fit. */
int record_get_number(const struct record *record, const char *key, int64_t min, int64_t max,
		      int64_t *value);
int record_get_text(const struct record *record, const char *key, char *buffer, size_t size);
