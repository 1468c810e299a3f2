#include "drain/memory.h"

#include <string.h>

#include "drain/store.h"
#include "sys/units.h"

#define SHELF "drain"

enum {
	DAY_S = 24 * 60 * 60
};

static int64_t number_of(const struct record *record, const char *key)
{
	int64_t number = 0;

	return record_get_number(record, key, 0, INT64_MAX / 2, &number) < 0 ? 0 : number;
}

void drain_memory_load(struct drain_memory *memory)
{
	struct record record;

	*memory = (struct drain_memory){ 0 };
	if (store_load(SHELF, "reason", &record) < 0)
		return;

	memory->open = number_of(&record, "open");
	memory->own = number_of(&record, "own");
	memory->worn_out = number_of(&record, "worn_out");
	memory->reason_time_s = number_of(&record, "reason_time_s");
	(void)text_copy(memory->ours, sizeof(memory->ours), record_get(&record, "ours") ?: "");
	(void)text_copy(memory->sent, sizeof(memory->sent), record_get(&record, "sent") ?: "");
	for (const char *text = record_get(&record, "resume_s"); text;
	     text = record_next(&record, "resume_s", text)) {
		int64_t at_s = 0;
		if (number_parse(text, 0, INT64_MAX / 2, &at_s) == 0)
			drain_memory_add_resume(memory, at_s);
	}
}

int drain_memory_save(const struct drain_memory *memory)
{
	struct record record;

	record_start(&record, SHELF, STORE_VERSION);
	record_put_number(&record, "open", memory->open);
	record_put_number(&record, "own", memory->own);
	record_put_number(&record, "worn_out", memory->worn_out);
	record_put(&record, "ours", memory->ours);
	record_put_number(&record, "reason_time_s", memory->reason_time_s);
	record_put(&record, "sent", memory->sent);
	for (size_t i = 0; i < memory->resume_count; i++)
		record_put_number(&record, "resume_s", memory->resumes_s[i]);
	return store_save(SHELF, "reason", &record);
}

size_t drain_memory_resumes(const struct drain_memory *memory, int64_t now_s)
{
	size_t count = 0;

	for (size_t i = 0; i < memory->resume_count; i++)
		count += now_s - memory->resumes_s[i] < DAY_S;
	return count;
}

void drain_memory_add_resume(struct drain_memory *memory, int64_t now_s)
{
	if (memory->resume_count == DRAIN_MAX_RESUMES)
		memmove(memory->resumes_s, memory->resumes_s + 1,
			--memory->resume_count * sizeof(*memory->resumes_s));
	memory->resumes_s[memory->resume_count++] = now_s;
}

void drain_undelivered_load(struct drain_undelivered *undelivered)
{
	struct record record;

	*undelivered = (struct drain_undelivered){ 0 };
	if (store_load(SHELF, "undelivered", &record) < 0)
		return;
	(void)text_copy(undelivered->ours, sizeof(undelivered->ours),
			record_get(&record, "ours") ?: "");
	undelivered->since_s = number_of(&record, "since_s");
}

int drain_undelivered_save(const struct drain_undelivered *undelivered)
{
	struct record record;

	record_start(&record, SHELF, STORE_VERSION);
	record_put(&record, "ours", undelivered->ours);
	record_put_number(&record, "since_s", undelivered->since_s);
	return store_save(SHELF, "undelivered", &record);
}

int drain_undelivered_clear(void)
{
	return store_remove(SHELF, "undelivered");
}
