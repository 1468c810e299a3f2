/* The kernel_log check: too few of the kernel's messages have matched a pattern to matter. */
#include <errno.h>
#include <inttypes.h>
#include <regex.h>
#include <string.h>
#include <sys/param.h>

#include "check/log_cursor.h"
#include "sys/scope.h"
#include "sys/units.h"

enum {
	MAX_COUNT = 500, /* the time of each has to fit a record */
	MAX_PATTERNS = 64,
};

struct kernel_log_settings {
	struct config_list matches;
	struct config_list except;
	unsigned count;
	int64_t within_ms; /* 0 means since boot */
};

static const struct config_key keys[] = {
	{ CONFIG_CHECK_KEY("matches", LIST, struct kernel_log_settings, matches), .required = true,
	  .validate = check_validate_regex, .max_items = MAX_PATTERNS },
	{ CONFIG_CHECK_KEY("except", LIST, struct kernel_log_settings, except), .default_text = "",
	  .validate = check_validate_regex, .max_items = MAX_PATTERNS },
	{ CONFIG_CHECK_KEY("count", NUMBER, struct kernel_log_settings, count), .default_text = "1",
	  .positive = true },
	{ CONFIG_CHECK_KEY("within", DURATION, struct kernel_log_settings, within_ms),
	  .positive = true, .needs_unit = true },
	{},
};

static const char *validate(const void *record)
{
	const struct config_check *check = record;
	const struct kernel_log_settings *settings = check->settings;

	return settings->count > MAX_COUNT ? "count can be at most 500" : NULL;
}

/* They are compiled once there is a new message, which most runs do not find. */
struct patterns {
	const struct config_list *texts;
	size_t compiled;
	regex_t regexes[MAX_PATTERNS];
};

static void patterns_free(struct patterns *patterns)
{
	for (size_t i = 0; i < patterns->compiled; i++)
		regfree(&patterns->regexes[i]);
}

#define auto_patterns __attribute__((cleanup(patterns_free)))

/* Returns 1, 0 or -ENOMEM. */
static int patterns_match(struct patterns *patterns, const char *text)
{
	for (size_t i = 0; i < patterns->texts->count; i++) {
		regex_t *regex = &patterns->regexes[i];

		if (i == patterns->compiled) {
			if (regcomp(regex, patterns->texts->items[i], REG_EXTENDED | REG_NOSUB))
				return -ENOMEM;
			patterns->compiled++;
		}
		if (regexec(regex, text, 0, NULL, 0) == 0)
			return 1;
	}
	return 0;
}

/* The messages that have matched. Only the newest `count` of them can matter. */
struct matched {
	size_t count;
	int64_t at_ms[MAX_COUNT]; /* the newest first */
	char newest[FAULT_TEXT_MAX];
};

/* What was found with other settings says nothing about these. */
static uint64_t fingerprint(const struct kernel_log_settings *settings)
{
	uint64_t hash = settings->count;

	for (char *const *pattern = settings->matches.items; *pattern; pattern++)
		hash = hash * 31 + text_hash(*pattern);
	for (char *const *pattern = settings->except.items; *pattern; pattern++)
		hash = hash * 37 + text_hash(*pattern);
	return hash;
}

static void get_matched(const struct record *record, struct matched *matched)
{
	for (const char *time = NULL;
	     matched->count < MAX_COUNT && (time = record_next(record, "at_ms", time));)
		if (number_parse(time, 0, INT64_MAX, &matched->at_ms[matched->count]) == 0)
			matched->count++;
	(void)record_get_text(record, "newest", matched->newest, sizeof(matched->newest));
}

static void put_matched(struct record *record, const struct matched *matched)
{
	for (size_t i = 0; i < matched->count; i++)
		record_put_number(record, "at_ms", matched->at_ms[i]);
	record_put(record, "newest", matched->newest);
}

static int match_new_messages(struct log_cursor *cursor, const struct kernel_log_settings *settings,
			      struct matched *matched)
{
	auto_patterns struct patterns matches = { .texts = &settings->matches };
	auto_patterns struct patterns except = { .texts = &settings->except };
	struct kmsg_message message;
	int rc;

	while ((rc = log_cursor_next(cursor, &message)) > 0) {
		if (rc == LOG_CURSOR_CLEARED) {
			matched->count = 0;
			continue;
		}

		int wanted = patterns_match(&matches, message.text);
		int excepted = wanted > 0 ? patterns_match(&except, message.text) : 0;
		if (wanted < 0 || excepted < 0)
			return -ENOMEM;
		if (!wanted || excepted)
			continue;

		matched->count = MIN(matched->count + 1, settings->count);
		memmove(matched->at_ms + 1, matched->at_ms,
			(matched->count - 1) * sizeof(*matched->at_ms));
		matched->at_ms[0] = message.at_ms;
		(void)text_copy(matched->newest, sizeof(matched->newest), message.text);
	}
	return rc;
}

static void judge(struct probe *probe, const struct matched *matched)
{
	const struct kernel_log_settings *settings = probe->check->settings;
	int64_t since_ms = settings->within_ms ? monotonic_ms() - settings->within_ms : 0;
	const char *period = settings->within_ms
				     ? TEXT("within %s", DURATION_TEXT(settings->within_ms))
				     : "since boot";
	size_t count = 0;

	while (count < matched->count && matched->at_ms[count] >= since_ms)
		count++;
	if (count < settings->count)
		probe_found(probe, "%zu matched %s", count, period);
	else if (count == 1)
		probe_fail(probe, "expected no such message %s, found '%.160s'", period,
			   ESCAPED(matched->newest));
	else
		probe_fail(
			probe,
			"expected fewer than %zu such messages %s, found at least %zu, the last '%.160s'",
			count, period, count, ESCAPED(matched->newest));
}

static void run(struct probe *probe)
{
	const struct kernel_log_settings *settings = probe->check->settings;
	auto_log_cursor struct log_cursor cursor = { 0 };
	struct matched matched = { 0 };
	struct record record;

	int rc = log_cursor_open(&cursor, probe, fingerprint(settings), &record);
	if (rc == 0) {
		get_matched(&record, &matched);
		rc = match_new_messages(&cursor, settings, &matched);
	}
	if (rc < 0) {
		probe_fail(probe, "cannot read " KMSG_PATH ": %s", strerror(-rc));
		return;
	}

	log_cursor_start_record(&cursor, &record);
	put_matched(&record, &matched);
	log_cursor_store(&cursor, &record);
	judge(probe, &matched);
}

const struct check_kind check_kind_kernel_log = {
	.section = { CONFIG_CHECK_SECTION("kernel_log", keys, struct kernel_log_settings),
		     .validate_title = config_validate_name, .validate = validate },
	.run = run,
};
