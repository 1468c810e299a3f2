#include "state/scratch.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "state/state.h"
#include "sys/scope.h"

#define FOLDERS STATE_LASTING "/folders"
#define KIND "tidynode-folder"
enum {
	VERSION = 1
};

static const char *const life_names[] = {
	[SCRATCH_OF_JOB] = "job",
	[SCRATCH_UNKEPT] = "unkept",
	[SCRATCH_OF_USER] = "user",
	[SCRATCH_LASTING] = "lasting",
};

void scratch_put(struct record *record, size_t index, const struct scratch *scratch)
{
	if (scratch->path[0] || index == 0)
		record_put(record, SETUP_KEY("scratch", index), scratch->path);
	if (!scratch->path[0])
		return;

	for (const char *name = scratch->variables, *end; (end = strchr(name, ' ')); name = end + 1)
		record_put(record, SETUP_KEY("variable", index),
			   TEXT("%.*s", (int)(end - name), name));
	if (scratch->title[0])
		record_put(record, SETUP_KEY("scratch_title", index), scratch->title);
	if (scratch->life != SCRATCH_OF_JOB)
		record_put(record, SETUP_KEY("scratch_life", index), life_names[scratch->life]);
	if (scratch->must_be_local)
		record_put_number(record, SETUP_KEY("scratch_must_be_local", index), 1);
	size_limit_put(record, SETUP_KEY("scratch", index), &scratch->limit);
}

int scratch_get(const struct record *record, size_t index, struct scratch *scratch)
{
	const char *path = record_get(record, SETUP_KEY("scratch", index));

	*scratch = (struct scratch){ 0 };
	if (!path)
		return index == 0 ? -EBADMSG : 0;

	const char *title = record_get(record, SETUP_KEY("scratch_title", index)) ?: "";
	const char *variable = SETUP_KEY("variable", index);
	int life = text_index(life_names, ARRAY_SIZE(life_names),
			      record_get(record, SETUP_KEY("scratch_life", index)) ?: "job");

	for (const char *name = NULL; (name = record_next(record, variable, name));)
		if (text_append(scratch->variables, sizeof(scratch->variables), "%s ", name) < 0)
			return -EBADMSG;
	if (life < 0 || text_copy(scratch->path, sizeof(scratch->path), path) < 0 ||
	    text_copy(scratch->title, sizeof(scratch->title), title) < 0)
		return -EBADMSG;
	scratch->life = (enum scratch_life)life;
	scratch->must_be_local = record_get(record, SETUP_KEY("scratch_must_be_local", index));
	return size_limit_get(record, SETUP_KEY("scratch", index), &scratch->limit);
}

bool scratch_is_users(const struct scratch *scratch)
{
	return scratch->life == SCRATCH_OF_USER || scratch->life == SCRATCH_LASTING;
}

/* A record that would only be written again is left, since a write to disk holds up the job. */
int scratch_remember(uid_t uid, const struct scratch *scratch)
{
	const char *name = TEXT("%u.%016" PRIx64, uid, text_hash(scratch->path));
	struct scratch known;
	struct record record;

	if (scratch->life == SCRATCH_LASTING) /* an earlier configuration may have had it go */
		return scratch_forget(name);
	if (scratch_read_remembered(name, &known) == 0 &&
	    (known.limit.project || !scratch->limit.project))
		return 0;
	record_start(&record, KIND, VERSION);
	scratch_put(&record, 0, scratch);
	return state_store(FOLDERS, name, &record, FILE_DURABLE);
}

int scratch_list_remembered(uid_t uid, struct strings *names)
{
	auto_strings struct strings all = { 0 };
	int rc = state_list(FOLDERS, &all);

	for (size_t i = 0; rc == 0 && i < all.count; i++)
		if (text_after(all.items[i], TEXT("%u.", uid)))
			rc = strings_add(names, all.items[i]);
	return rc;
}

int scratch_read_remembered(const char *name, struct scratch *scratch)
{
	struct record record;
	int rc = state_load(FOLDERS, name, KIND, VERSION, &record);

	return rc < 0 ? rc : scratch_get(&record, 0, scratch);
}

int scratch_forget(const char *name)
{
	return state_remove(FOLDERS, name);
}
