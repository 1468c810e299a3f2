#include "state/owed.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "state/ledger.h"
#include "state/state.h"
#include "sys/scope.h"
#include "sys/text.h"

#define OWED STATE_LASTING "/owed"
#define KIND "tidynode-debt"
enum {
	VERSION = 1,
	NAME_SIZE = 48
};

static const char *const kind_names[] = {
	[OWED_JOB] = "job",	  [OWED_USER] = "user",	  [OWED_IDLE] = "idle",
	[OWED_ACTION] = "action", [OWED_SETUP] = "setup",
};

const char *owed_kind_name(enum owed_kind kind)
{
	return kind_names[kind];
}

static char *file_name(char name[static NAME_SIZE], const struct owed *owed)
{
	(void)text_copy(name, NAME_SIZE, kind_names[owed->kind]);
	if (owed->kind == OWED_JOB)
		(void)text_append(name, NAME_SIZE, ".%" PRIu32 ".%" PRId64, owed->job.id,
				  owed->job.generation);
	else if (owed->kind == OWED_USER)
		(void)text_append(name, NAME_SIZE, ".%u", owed->job.uid);
	else if (owed->kind == OWED_ACTION)
		(void)text_append(name, NAME_SIZE, ".%016" PRIx64, text_hash(owed->action));
	return name;
}

int owed_put(const struct owed *owed)
{
	char name[NAME_SIZE];
	struct record record;

	record_start(&record, KIND, VERSION);
	record_put(&record, "kind", kind_names[owed->kind]);
	job_put(&record, &owed->job);
	record_put(&record, "action", owed->action);
	record_put_number(&record, "before", owed->before);
	record_put(&record, "why", owed->why);
	return state_store(OWED, file_name(name, owed), &record, FILE_DURABLE);
}

int owed_remove(const struct owed *owed)
{
	char name[NAME_SIZE];

	return state_remove(OWED, file_name(name, owed));
}

static int owed_get(const struct record *record, struct owed *owed)
{
	int kind = text_index(kind_names, ARRAY_SIZE(kind_names), record_get(record, "kind"));
	int64_t before;

	if (kind < 0 || job_get(record, &owed->job) < 0 ||
	    record_get_text(record, "action", owed->action, sizeof(owed->action)) < 0 ||
	    record_get_number(record, "before", 0, 1, &before) < 0 ||
	    record_get_text(record, "why", owed->why, sizeof(owed->why)) < 0)
		return -EBADMSG;
	owed->kind = (enum owed_kind)kind;
	owed->before = before;
	return 0;
}

int owed_parse(struct record *record, struct owed *owed)
{
	int rc = record_parse(record, KIND, VERSION);

	return rc < 0 ? rc : owed_get(record, owed);
}

int owed_read(const char *name, struct owed *owed)
{
	struct record record;
	int rc = state_load(OWED, name, KIND, VERSION, &record);

	return rc < 0 ? rc : owed_get(&record, owed);
}

int owed_reload(struct owed *owed)
{
	char name[NAME_SIZE];

	return owed_read(file_name(name, owed), owed);
}

int owed_list(struct strings *names)
{
	return state_list(OWED, names);
}

/* The id in the NAME of an OWED_JOB, or else 0. */
static uint32_t job_id_in(const char *name)
{
	const char *digits = text_after(name, "job.");

	return digits ? (uint32_t)strtoul(digits, NULL, 10) : 0;
}

int owed_list_of_job(uint32_t id, struct strings *names)
{
	auto_strings struct strings all = { 0 };
	int rc = owed_list(&all);

	for (size_t i = 0; rc == 0 && i < all.count; i++)
		if (job_id_in(all.items[i]) == id)
			rc = strings_add(names, all.items[i]);
	return rc;
}

static bool is_live(const struct ledger *ledger, uint32_t id)
{
	for (size_t i = 0; id && i < ledger->count; i++)
		if (ledger->names[i].id == id && ledger->names[i].state == JOB_LIVE)
			return true;
	return false;
}

int owed_list_due(struct strings *names)
{
	auto_ledger struct ledger ledger = { 0 };
	auto_strings struct strings all = { 0 };
	int rc = ledger_list(&ledger, LEDGER_ANY_JOB) ?: owed_list(&all);

	for (size_t i = 0; rc == 0 && i < all.count; i++)
		if (!is_live(&ledger, job_id_in(all.items[i])))
			rc = strings_add(names, all.items[i]);
	return rc;
}
