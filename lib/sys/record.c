#include "sys/record.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "sys/text.h"
#include "sys/units.h"

static const char last_line[] = "end\n";

/* Counts on past the end, which is how record_finish() knows. */
static void put_byte(struct record *record, char byte)
{
	if (record->length < RECORD_MAX)
		record->text[record->length] = byte;
	record->length++;
}

static void put_plain(struct record *record, const char *text)
{
	while (*text)
		put_byte(record, *text++);
}

void record_start(struct record *record, const char *kind, int version)
{
	record->length = 0;
	record_put_number(record, kind, version);
}

void record_put(struct record *record, const char *key, const char *value)
{
	put_plain(record, key);
	put_byte(record, ' ');
	for (; *value; value++) {
		if (*value == '\n')
			put_plain(record, "\\n");
		else if (*value == '\\')
			put_plain(record, "\\\\");
		else
			put_byte(record, *value);
	}
	put_byte(record, '\n');
}

void record_put_number(struct record *record, const char *key, int64_t value)
{
	char text[UNITS_TEXT_MAX];

	(void)text_format(text, sizeof(text), "%" PRId64, value);
	record_put(record, key, text);
}

int record_finish(struct record *record)
{
	put_plain(record, last_line);
	if (record->length >= RECORD_MAX)
		return -EFBIG;
	record->text[record->length] = '\0';
	return 0;
}

int record_write(struct record *record, int dir_fd, const char *name,
		 enum file_durability durability)
{
	int rc = record_finish(record);

	return rc < 0 ? rc
		      : file_replace(dir_fd, name, record->text, record->length, 0600, durability);
}

/* Turn the line "KEY VALUE" at *FROM into two strings at *TO, which never overtakes *FROM. */
static int split_line(const char **from, char **to)
{
	const char *in = *from;
	char *out = *to;

	while (*in && *in != ' ' && *in != '\n')
		*out++ = *in++;
	if (*in++ != ' ')
		return -EBADMSG;
	*out++ = '\0';

	for (; *in != '\n'; in++) {
		char byte = *in;
		if (byte == '\\') {
			byte = *++in;
			if (byte != '\\' && byte != 'n')
				return -EBADMSG;
			byte = byte == 'n' ? '\n' : '\\';
		}
		if (byte == '\0')
			return -EBADMSG;
		*out++ = byte;
	}
	*out++ = '\0';
	*from = in + 1;
	*to = out;
	return 0;
}

int record_parse(struct record *record, const char *kind, int newest_version)
{
	if (record->length >= RECORD_MAX)
		return -EFBIG;
	record->text[record->length] = '\0';
	record->length = 0;

	const char *from = record->text;
	char *to = record->text;
	size_t common = strnlen(from, strlen(kind));
	int64_t version;

	if (strncmp(from, kind, common) != 0)
		return -ENOMSG;
	if (split_line(&from, &to) < 0)
		return -EBADMSG;
	if (strcmp(record->text, kind) != 0 ||
	    number_parse(record->text + strlen(kind) + 1, 1, INT_MAX, &version) < 0)
		return -ENOMSG;
	if (version > newest_version)
		return -EPROTONOSUPPORT;

	while (!text_after(from, last_line))
		if (split_line(&from, &to) < 0)
			return -EBADMSG;
	record->length = (size_t)(to - record->text);
	return (int)version;
}

int record_read(struct record *record, int dir_fd, const char *name, const char *kind,
		int newest_version)
{
	ssize_t length = file_read(dir_fd, name, record->text, sizeof(record->text));

	record->length = length < 0 ? 0 : (size_t)length;
	return length < 0 ? (int)length : record_parse(record, kind, newest_version);
}

bool record_is_damaged(int error)
{
	return error == -EBADMSG || error == -ENOMSG || error == -EFBIG;
}

const char *record_strerror(int error)
{
	switch (-error) {
	case ENOMSG:
		return "not a file of this kind";
	case EPROTONOSUPPORT:
		return "written by a newer release";
	case EBADMSG:
		return "torn or damaged";
	default:
		return strerror(-error);
	}
}

static const char *after(const char *string)
{
	return string + strlen(string) + 1;
}

const char *record_next(const struct record *record, const char *key, const char *previous)
{
	const char *end = record->text + record->length;

	for (const char *at = previous ? after(previous) : record->text; at < end;) {
		const char *value = after(at);
		if (strcmp(at, key) == 0)
			return value;
		at = after(value);
	}
	return NULL;
}

const char *record_get(const struct record *record, const char *key)
{
	return record_next(record, key, NULL);
}

int record_get_number(const struct record *record, const char *key, int64_t min, int64_t max,
		      int64_t *value)
{
	const char *text = record_get(record, key);

	return !text || number_parse(text, min, max, value) < 0 ? -EBADMSG : 0;
}

int record_get_text(const struct record *record, const char *key, char *buffer, size_t size)
{
	const char *text = record_get(record, key);

	return !text || text_copy(buffer, size, text) < 0 ? -EBADMSG : 0;
}
