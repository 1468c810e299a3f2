#include "report/check_record.h"

#include "config/schema.h"
#include "state/state.h"

#define FOLDER STATE_RUNTIME "/checks"
#define FILE_NAME(check) file_name((char[NAME_MAX + 1]){ 0 }, (check))

enum {
	VERSION = 1
};

static char *file_name(char buffer[static NAME_MAX + 1], const struct config_check *check)
{
	char key[CONFIG_MAX_VALUE_BYTES + 32];

	(void)text_format(key, sizeof(key), "%s.%s", check->head.section->name,
			  check->head.label ?: "");
	return state_file_name(buffer, key);
}

struct check_record check_record_load(const struct config_check *check)
{
	struct check_record last = { 0 };
	struct record record;
	int64_t running = 0;
	int64_t failed = 0;

	int rc = state_load(FOLDER, FILE_NAME(check), "check", VERSION, &record);
	if (rc >= 0)
		rc = record_get_number(&record, "started_ms", 0, INT64_MAX, &last.started_ms)
			     ?: record_get_number(&record, "ended_ms", 0, INT64_MAX, &last.ended_ms)
			     ?: record_get_number(&record, "ended_s", 0, INT64_MAX, &last.ended_s)
			     ?: record_get_number(&record, "repairs", 0, INT64_MAX - 1, &last.repairs)
			     ?: record_get_number(&record, "running", 0, 1, &running) ?: record_get_number(&record, "failed", 0, 1, &failed)
			     ?: record_get_text(&record, "text", last.text, sizeof(last.text));
	last.running = running;
	last.failed = failed;
	return rc < 0 ? (struct check_record){ 0 } : last;
}

int check_record_store(const struct config_check *check, const struct check_record *last)
{
	struct record record;

	record_start(&record, "check", VERSION);
	record_put_number(&record, "started_ms", last->started_ms);
	record_put_number(&record, "ended_ms", last->ended_ms);
	record_put_number(&record, "ended_s", last->ended_s);
	record_put_number(&record, "repairs", last->repairs);
	record_put_number(&record, "running", last->running);
	record_put_number(&record, "failed", last->failed);
	record_put(&record, "text", last->text);
	return state_store(FOLDER, FILE_NAME(check), &record, FILE_CACHED);
}
