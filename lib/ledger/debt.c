#include "ledger/debt.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "ledger/ledger.h"
#include "ledger/state.h"
#include "sys/array.h"
#include "sys/scope.h"
#include "sys/text.h"

#define OWED STATE_LASTING "/owed"
#define KIND "tidynode-debt"
enum {
	VERSION = 1,
	NAME_SIZE = 48
};

static const char *const kind_names[] = {
	[DEBT_JOB] = "job",	  [DEBT_USER] = "user",	  [DEBT_IDLE] = "idle",
	[DEBT_ACTION] = "action", [DEBT_SETUP] = "setup",
};

struct walk {
	const char *prefix;
	uint32_t *live_ids; /* in order; the jobs whose debts are passed over */
	size_t live_count;
	int (*visit)(const struct debt *debt, void *data);
	void *data;
	int first_error;
};

const char *debt_kind_name(enum debt_kind kind)
{
	return kind_names[kind];
}

static char *file_name(char name[static NAME_SIZE], const struct debt *debt)
{
	(void)text_copy(name, NAME_SIZE, kind_names[debt->kind]);
	if (debt->kind == DEBT_JOB)
		(void)text_append(name, NAME_SIZE, ".%" PRIu32 ".%" PRId64, debt->job.id,
				  debt->job.generation);
	else if (debt->kind == DEBT_USER)
		(void)text_append(name, NAME_SIZE, ".%u", debt->job.uid);
	else if (debt->kind == DEBT_ACTION)
		(void)text_append(name, NAME_SIZE, ".%016" PRIx64, text_hash(debt->action));
	return name;
}

int debt_put(const struct debt *debt)
{
	char name[NAME_SIZE];
	struct record record;

	record_start(&record, KIND, VERSION);
	record_put(&record, "kind", kind_names[debt->kind]);
	job_put(&record, &debt->job);
	record_put(&record, "action", debt->action);
	record_put_number(&record, "before", debt->before);
	record_put(&record, "why", debt->why);
	return state_store(OWED, file_name(name, debt), &record, FILE_DURABLE);
}

int debt_remove(const struct debt *debt)
{
	char name[NAME_SIZE];

	return state_remove(OWED, file_name(name, debt));
}

static int debt_get(const struct record *record, struct debt *debt)
{
	int kind = text_index(kind_names, ARRAY_SIZE(kind_names), record_get(record, "kind"));
	int64_t before;

	if (kind < 0 || job_get(record, &debt->job) < 0 ||
	    record_get_text(record, "action", debt->action, sizeof(debt->action)) < 0 ||
	    record_get_number(record, "before", 0, 1, &before) < 0 ||
	    record_get_text(record, "why", debt->why, sizeof(debt->why)) < 0)
		return -EBADMSG;
	debt->kind = (enum debt_kind)kind;
	debt->before = before;
	return 0;
}

int debt_parse(struct record *record, struct debt *debt)
{
	int rc = record_parse(record, KIND, VERSION);

	return rc < 0 ? rc : debt_get(record, debt);
}

int debt_reload(struct debt *debt)
{
	char name[NAME_SIZE];
	struct record record;
	int rc = state_load(OWED, file_name(name, debt), KIND, VERSION, &record);

	return rc < 0 ? rc : debt_get(&record, debt);
}

static int compare_ids(const void *one, const void *other)
{
	uint32_t one_id = *(const uint32_t *)one;
	uint32_t other_id = *(const uint32_t *)other;

	return (one_id > other_id) - (one_id < other_id);
}

static bool is_of_live_job(const struct walk *walk, const char *name)
{
	const char *digits = walk->live_count > 0 ? text_after(name, "job.") : NULL;
	uint32_t id = digits ? (uint32_t)strtoul(digits, NULL, 10) : 0;

	return id && bsearch(&id, walk->live_ids, walk->live_count, sizeof(id), compare_ids);
}

static int visit_file(int dir_fd, const char *name, void *data)
{
	struct walk *walk = data;
	if (!text_after(name, walk->prefix) || is_of_live_job(walk, name))
		return 0;

	struct record record;
	struct debt debt;
	int rc = record_read(&record, dir_fd, name, KIND, VERSION);
	if (rc >= 0)
		rc = debt_get(&record, &debt);
	if (rc == 0)
		return walk->visit(&debt, walk->data);

	if (rc != -ENOENT && walk->first_error == 0)
		walk->first_error = rc;
	return 0;
}

static int walk_debts(struct walk *walk)
{
	int rc = state_each(OWED, visit_file, walk);

	return rc ? rc : walk->first_error;
}

int debt_each(int (*visit)(const struct debt *debt, void *data), void *data)
{
	return walk_debts(&(struct walk){ .prefix = "", .visit = visit, .data = data });
}

int debt_each_of_job(uint32_t id, int (*visit)(const struct debt *debt, void *data), void *data)
{
	char prefix[NAME_SIZE];

	(void)text_format(prefix, sizeof(prefix), "%s.%" PRIu32 ".", kind_names[DEBT_JOB], id);
	return walk_debts(&(struct walk){ .prefix = prefix, .visit = visit, .data = data });
}

static int note_if_live(const struct ledger_name *name, void *data)
{
	struct walk *walk = data;
	if (name->state != JOB_LIVE)
		return 0;

	uint32_t *id = array_push(walk->live_ids, walk->live_count);
	if (!id)
		return -ENOMEM;
	*id = name->id;
	return 0;
}

int debt_each_due(int (*visit)(const struct debt *debt, void *data), void *data)
{
	struct walk walk = { .prefix = "", .visit = visit, .data = data };

	int rc = ledger_each_name(note_if_live, &walk);
	if (rc == 0 && walk.live_count > 0)
		qsort(walk.live_ids, walk.live_count, sizeof(uint32_t), compare_ids);
	if (rc == 0)
		rc = walk_debts(&walk);
	free(walk.live_ids);
	return rc;
}
