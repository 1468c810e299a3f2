#include "evict/gang/lockfile.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "evict/digest.h"
#include "sys/scope.h"

enum field_type {
	FIELD_INT,
	FIELD_LONG,
	FIELD_FLAG,
	FIELD_WORD, /* an enum, stored by name */
	FIELD_TEXT,
};

struct field {
	const char *key;
	unsigned int kinds;
	enum field_type type;
	size_t offset;
	int64_t min;
	int64_t max; /* for a text, the size of its buffer */
	const char *const *words;
};

enum {
	MEMBER = 1 << LOCKFILE_MEMBER,
	LEADER = 1 << LOCKFILE_LEADER,
	EVICTION = 1 << LOCKFILE_EVICTION,
	FAILURE = 1 << LOCKFILE_FAILURE,
	EVICTED = MEMBER | LEADER | EVICTION,
	WAIT_STATUS_MAX = 0xffff,
};

static const char *const kind_names[] = { "tidynode-member", "tidynode-leader", "tidynode-eviction",
					  "tidynode-failure" };
static const char *const states[] = { "not-started", "running", "saving", "saved",
				      "exited",	     "killed",	"lost" };
static const char *const saves[] = { "none",   "finished",  "confirmed",
				     "failed", "unhandled", "timed-out" };
static const char *const reasons[] = { "none", "signal", "limit", "request",
				       "lost", "absent", "folder" };

#define AT(name) offsetof(struct lockfile, name)
#define WORDS(words) 0, ARRAY_SIZE(words) - 1, words

static const struct field fields[] = {
	{ "token", EVICTED | FAILURE, FIELD_LONG, AT(token), 1, INT64_MAX, NULL },
	{ "beat", MEMBER | LEADER, FIELD_LONG, AT(beat), 0, INT64_MAX, NULL },
	{ "rank", MEMBER | LEADER | FAILURE, FIELD_INT, AT(rank), 0, GANG_SIZE_MAX - 1, NULL },
	{ "host", MEMBER | LEADER | FAILURE, FIELD_TEXT, AT(host), 0, EVICTION_HOST_MAX, NULL },
	{ "state", MEMBER, FIELD_WORD, AT(state), WORDS(states) },
	{ "pid", MEMBER, FIELD_INT, AT(pid), 0, INT_MAX, NULL },
	{ "status", MEMBER | FAILURE, FIELD_INT, AT(wait_status), 0, WAIT_STATUS_MAX, NULL },
	{ "save", MEMBER | LEADER, FIELD_WORD, AT(save), WORDS(saves) },
	{ "left", MEMBER, FIELD_FLAG, AT(left), 0, 1, NULL },
	{ "cpu-ms", MEMBER, FIELD_LONG, AT(cpu_ms), 0, INT64_MAX, NULL },
	{ "peak-kib", MEMBER, FIELD_LONG, AT(peak_kib), 0, INT64_MAX / 1024, NULL },
	{ "job", LEADER, FIELD_TEXT, AT(job), 0, JOB_NAME_MAX, NULL },
	{ "size", LEADER, FIELD_INT, AT(size), 1, GANG_SIZE_MAX, NULL },
	{ "attempt", LEADER, FIELD_INT, AT(attempt), NOT_GIVEN, INT_MAX, NULL },
	{ "term", LEADER, FIELD_INT, AT(term), 0, INT_MAX / 2, NULL },
	{ "assembled", LEADER, FIELD_FLAG, AT(assembled), 0, 1, NULL },
	{ "settled", LEADER, FIELD_FLAG, AT(settled), 0, 1, NULL },
	{ "resigned", LEADER, FIELD_FLAG, AT(resigned), 0, 1, NULL },
	{ "evicted", EVICTED, FIELD_WORD, AT(eviction.reason), WORDS(reasons) },
	{ "evicted-signal", EVICTED, FIELD_INT, AT(eviction.signal), 0, NSIG - 1, NULL },
	{ "evicted-sender", EVICTED, FIELD_INT, AT(eviction.sender), 0, INT_MAX, NULL },
	{ "evicted-rank", EVICTED, FIELD_INT, AT(eviction.rank), NO_RANK, GANG_SIZE_MAX, NULL },
	{ "evicted-host", EVICTED, FIELD_TEXT, AT(eviction.host), 0, EVICTION_HOST_MAX, NULL },
	{ "loss", LEADER, FIELD_WORD, AT(loss.reason), WORDS(reasons) },
	{ "loss-rank", LEADER, FIELD_INT, AT(loss.rank), NO_RANK, GANG_SIZE_MAX, NULL },
	{ "loss-host", LEADER, FIELD_TEXT, AT(loss.host), 0, EVICTION_HOST_MAX, NULL },
};

const char *member_state_name(enum member_state state)
{
	return states[state];
}

static void put_field(struct record *record, const struct field *field, const void *value)
{
	switch (field->type) {
	case FIELD_INT:
		record_put_number(record, field->key, *(const int *)value);
		break;
	case FIELD_LONG:
		record_put_number(record, field->key, *(const int64_t *)value);
		break;
	case FIELD_FLAG:
		record_put_number(record, field->key, *(const bool *)value);
		break;
	case FIELD_WORD:
		record_put(record, field->key, field->words[*(const int *)value]);
		break;
	case FIELD_TEXT:
		record_put(record, field->key, value);
		break;
	}
}

int lockfile_format(struct record *record, enum lockfile_kind kind, const struct lockfile *file)
{
	record_start(record, kind_names[kind], LOCKFILE_VERSION);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (fields[i].kinds & (1U << kind))
			put_field(record, &fields[i], (const char *)file + fields[i].offset);
	record_put_number(record, "check", digest(DIGEST_START, record->text, record->length));
	if (record_finish(record) < 0 || record->length > LOCKFILE_BYTES)
		return -EFBIG;

	memset(record->text + record->length, ' ', LOCKFILE_BYTES - record->length);
	record->text[LOCKFILE_BYTES - 1] = '\n';
	record->length = LOCKFILE_BYTES;
	return 0;
}

static int get_word(const struct record *record, const struct field *field, int *value)
{
	const char *word = record_get(record, field->key);

	for (*value = 0; word && *value <= field->max; ++*value)
		if (strcmp(word, field->words[*value]) == 0)
			return 0;
	return -EBADMSG;
}

static int get_field(const struct record *record, const struct field *field, void *value)
{
	if (field->type == FIELD_TEXT)
		return record_get_text(record, field->key, value, (size_t)field->max);
	if (field->type == FIELD_WORD)
		return get_word(record, field, value);

	int64_t number;
	if (record_get_number(record, field->key, field->min, field->max, &number) < 0)
		return -EBADMSG;
	if (field->type == FIELD_LONG)
		*(int64_t *)value = number;
	else if (field->type == FIELD_FLAG)
		*(bool *)value = number;
	else
		*(int *)value = (int)number;
	return 0;
}

/*
 * A file is rewritten in place, so a reader may get the start of one text and the end of another.
 */
static int parse_checked(struct record *record, enum lockfile_kind kind)
{
	static const char label[] = "\ncheck ";
	const char *line = memmem(record->text, record->length, label, strlen(label));
	size_t checked = line ? (size_t)(line - record->text) + 1 : 0;
	int64_t check = digest(DIGEST_START, record->text, checked);
	int rc = record_parse(record, kind_names[kind], LOCKFILE_VERSION);

	return rc < 0 ? rc : record_get_number(record, "check", check, check, &check);
}

int lockfile_parse(struct record *record, enum lockfile_kind kind, struct lockfile *file)
{
	struct lockfile parsed = { 0 };

	*file = parsed;
	if (record->length == 0)
		return -ENODATA;
	if (record->length > LOCKFILE_BYTES)
		return -EFBIG;

	int rc = parse_checked(record, kind);
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(fields); i++)
		if (fields[i].kinds & (1U << kind))
			rc = get_field(record, &fields[i], (char *)&parsed + fields[i].offset);
	if (rc == 0)
		*file = parsed;
	return rc;
}
