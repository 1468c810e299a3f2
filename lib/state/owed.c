#include "state/owed.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "state/ledger.h"
#include "state/state.h"
#include "state/variables.h"
#include "sys/scope.h"
#include "sys/text.h"

#define OWED STATE_LASTING "/owed"
#define SPARE STATE_RUNTIME "/owed"
#define KEPT STATE_RUNTIME "/kept" /* empty files called UNTIL.UID.NAME */
#define KIND "tidynode-debt"
enum {
	VERSION = 1
};

static const char *const kind_names[] = {
	[OWED_JOB] = "job",	  [OWED_USER] = "user",	  [OWED_IDLE] = "idle",
	[OWED_ACTION] = "action", [OWED_SETUP] = "setup", [OWED_SEARCH] = "search",
};

const char *owed_kind_name(enum owed_kind kind)
{
	return kind_names[kind];
}

char *owed_name(char name[static OWED_NAME_MAX], const struct owed *owed)
{
	(void)text_copy(name, OWED_NAME_MAX, kind_names[owed->kind]);
	if (owed->kind == OWED_JOB)
		(void)text_append(name, OWED_NAME_MAX, ".%" PRIu32 ".%" PRId64, owed->job.id,
				  owed->job.generation);
	else if (owed->kind == OWED_USER || owed->kind == OWED_SEARCH)
		(void)text_append(name, OWED_NAME_MAX, ".%u", owed->job.uid);
	else if (owed->kind == OWED_ACTION)
		(void)text_append(name, OWED_NAME_MAX, ".%016" PRIx64, text_hash(owed->action));
	if (owed->copy > 0)
		(void)text_append(name, OWED_NAME_MAX, ".%u", owed->copy);
	return name;
}

bool owed_is_kept_scratch(const struct owed *owed)
{
	return owed->kind == OWED_JOB && owed->job.steps_left == STEP_SCRATCH &&
	       owed->job.keep_until_s > time(NULL);
}

void owed_mark_kept(const struct owed *owed)
{
	if (!owed->job.keep_until_s)
		return;

	const char *mark =
		TEXT("%" PRId64 ".%u.%s", owed->job.keep_until_s, owed->job.uid, OWED_NAME(owed));
	/* After a second Epilog, a record that was marked may hold more steps again. */
	if (!owed_is_kept_scratch(owed)) {
		(void)state_remove(KEPT, mark);
		return;
	}

	auto_close int dir_fd = state_open(KEPT, STATE_CREATE);
	if (dir_fd >= 0)
		(void)mknodat(dir_fd, mark, S_IFREG | 0600, 0);
}

int owed_put(const struct owed *owed)
{
	struct record record;

	record_start(&record, KIND, VERSION);
	record_put(&record, "kind", kind_names[owed->kind]);
	job_put(&record, &owed->job);
	record_put(&record, "action", owed->action);
	record_put_number(&record, "before", owed->before);
	if (owed->copy > 0)
		record_put_number(&record, "copy", owed->copy);
	record_put(&record, "why", owed->why);

	struct record spare = record; /* storing finishes a record */
	int rc = state_store(OWED, OWED_NAME(owed), &record, FILE_DURABLE);
	if (rc == 0)
		(void)state_remove(SPARE, OWED_NAME(owed));
	else
		(void)state_store(SPARE, OWED_NAME(owed), &spare, FILE_CACHED);
	owed_mark_kept(owed);
	return rc;
}

int owed_remove_by_name(const char *name)
{
	int rc = state_remove(SPARE, name) ?: state_remove(OWED, name);

	if (rc == 0)
		(void)variables_remove(name);
	return rc;
}

int owed_remove(const struct owed *owed)
{
	return owed_remove_by_name(OWED_NAME(owed));
}

static int owed_get(const struct record *record, struct owed *owed)
{
	int kind = text_index(kind_names, ARRAY_SIZE(kind_names), record_get(record, "kind"));
	int64_t before;
	int64_t copy = 0;

	if (kind < 0 || job_get(record, &owed->job) < 0 ||
	    record_get_text(record, "action", owed->action, sizeof(owed->action)) < 0 ||
	    record_get_number(record, "before", 0, 1, &before) < 0 ||
	    record_get_text(record, "why", owed->why, sizeof(owed->why)) < 0)
		return -EBADMSG;
	owed->kind = (enum owed_kind)kind;
	owed->before = before;
	(void)record_get_number(record, "copy", 0, INT32_MAX, &copy);
	owed->copy = (unsigned int)copy;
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
	int rc = state_load(SPARE, name, KIND, VERSION, &record);

	if (rc == -ENOENT)
		rc = state_load(OWED, name, KIND, VERSION, &record);
	return rc < 0 ? rc : owed_get(&record, owed);
}

int owed_reload(struct owed *owed)
{
	return owed_read(OWED_NAME(owed), owed);
}

int owed_list(struct strings *names)
{
	auto_strings struct strings spare = { 0 };
	int rc = state_list(OWED, names);

	(void)state_list(SPARE, &spare);
	for (size_t i = 0; i < spare.count; i++)
		if (text_index((const char *const *)names->items, names->count, spare.items[i]) <
			    0 &&
		    strings_add(names, spare.items[i]) < 0)
			return -ENOMEM;
	return rc;
}

/* The name of the record that MARK lets us pass over, or NULL. A mark goes when its time is over.
 */
static const char *name_marked_by(const char *mark, uid_t owner, int64_t now_s)
{
	char *rest;

	if (strtoll(mark, &rest, 10) <= now_s || *rest != '.') {
		(void)state_remove(KEPT, mark);
		return NULL;
	}
	return strtoul(rest + 1, &rest, 10) != owner && *rest == '.' ? rest + 1 : NULL;
}

static int by_text(const void *one, const void *other)
{
	return strcmp(*(char *const *)one, *(char *const *)other);
}

int owed_list_unmarked(uid_t owner, struct strings *names)
{
	auto_strings struct strings marks = { 0 };
	auto_strings struct strings marked = { 0 };
	auto_strings struct strings all = { 0 };
	int64_t now_s = time(NULL);

	(void)state_list(KEPT, &marks);
	for (size_t i = 0; i < marks.count; i++) {
		const char *name = name_marked_by(marks.items[i], owner, now_s);
		if (name)
			(void)strings_add(&marked, name);
	}
	if (marked.count == 0)
		return owed_list(names);

	int rc = owed_list(&all);
	qsort(marked.items, marked.count, sizeof(char *), by_text);
	for (size_t i = 0; i < all.count; i++)
		if (!bsearch(&all.items[i], marked.items, marked.count, sizeof(char *), by_text) &&
		    strings_add(names, all.items[i]) < 0)
			return -ENOMEM;
	return rc;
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

int owed_list_due(enum owed_kept kept, struct strings *names)
{
	auto_ledger struct ledger ledger = { 0 };
	auto_strings struct strings all = { 0 };

	int rc = ledger_list(&ledger, LEDGER_ANY_JOB);
	if (rc == 0)
		rc = kept == OWED_WITH_KEPT ? owed_list(&all)
					    : owed_list_unmarked(JOB_UID_UNKNOWN, &all);
	for (size_t i = 0; rc == 0 && i < all.count; i++)
		if (!is_live(&ledger, job_id_in(all.items[i])))
			rc = strings_add(names, all.items[i]);
	return rc;
}
