#include "state/setup.h"

#include <errno.h>
#include <string.h>

#include "sys/text.h"

static void put_list(struct record *record, const char *key, const struct setup_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		record_put(record, key, list->names[i]);
}

static void put_unless_zero(struct record *record, const char *key, int64_t value)
{
	if (value)
		record_put_number(record, key, value);
}

void size_limit_put(struct record *record, const char *key, const struct size_limit *limit)
{
	put_unless_zero(record, TEXT("%s.size", key), limit->bytes);
	put_unless_zero(record, TEXT("%s.max_size", key), limit->max_bytes);
	put_unless_zero(record, TEXT("%s.project", key), limit->project);
}

void setup_put(struct record *record, const struct setup *setup)
{
	put_list(record, "private", &setup->folders);
	put_list(record, "private_inode", &setup->inodes);
	put_list(record, "shown", &setup->shown);
	for (size_t i = 0; i < setup->folders.count; i++) {
		if (setup->storage[i].location[0])
			record_put(record, SETUP_KEY("private_location", i),
				   setup->storage[i].location);
		size_limit_put(record, SETUP_KEY("private", i), &setup->storage[i].limit);
	}
	put_unless_zero(record, "ipc", setup->ipc);
	put_unless_zero(record, "has_scratch", setup->has_scratch);
	put_unless_zero(record, "may_opt_out", setup->may_opt_out);
	put_unless_zero(record, "in_container", setup->in_container);
	put_unless_zero(record, "signals_children", setup->signals_children);
	put_unless_zero(record, "keep_ms", setup->keep_ms);
	put_unless_zero(record, "max_keep_ms", setup->max_keep_ms);
	if (setup->failure[0])
		record_put(record, "failure", setup->failure);
}

static int get_list(const struct record *record, const char *key, struct setup_list *list)
{
	for (const char *name = NULL; (name = record_next(record, key, name));)
		if (setup_list_add(list, name) < 0)
			return -EBADMSG;
	return 0;
}

static int get_optional(const struct record *record, const char *key, int64_t *value)
{
	return record_get(record, key) ? record_get_number(record, key, 0, INT64_MAX, value) : 0;
}

int size_limit_get(const struct record *record, const char *key, struct size_limit *limit)
{
	int64_t project = 0;

	if (get_optional(record, TEXT("%s.size", key), &limit->bytes) < 0 ||
	    get_optional(record, TEXT("%s.max_size", key), &limit->max_bytes) < 0 ||
	    get_optional(record, TEXT("%s.project", key), &project) < 0 || project > UINT32_MAX)
		return -EBADMSG;
	limit->project = (uint32_t)project;
	return 0;
}

static int get_storage(const struct record *record, struct setup *setup)
{
	for (size_t i = 0; i < setup->folders.count; i++) {
		struct setup_storage *storage = &setup->storage[i];
		const char *location = record_get(record, SETUP_KEY("private_location", i)) ?: "";

		if (text_copy(storage->location, sizeof(storage->location), location) < 0 ||
		    size_limit_get(record, SETUP_KEY("private", i), &storage->limit) < 0)
			return -EBADMSG;
	}
	return 0;
}

int setup_get(const struct record *record, struct setup *setup)
{
	const char *failure = record_get(record, "failure");

	*setup = (struct setup){
		.ipc = record_get(record, "ipc"),
		.has_scratch = record_get(record, "has_scratch"),
		.may_opt_out = record_get(record, "may_opt_out"),
		.in_container = record_get(record, "in_container"),
		.signals_children = record_get(record, "signals_children"),
	};
	if (get_list(record, "private", &setup->folders) < 0 ||
	    get_list(record, "private_inode", &setup->inodes) < 0 ||
	    get_list(record, "shown", &setup->shown) < 0 || get_storage(record, setup) < 0 ||
	    get_optional(record, "keep_ms", &setup->keep_ms) < 0 ||
	    get_optional(record, "max_keep_ms", &setup->max_keep_ms) < 0 ||
	    text_copy(setup->failure, sizeof(setup->failure), failure ? failure : "") < 0)
		return -EBADMSG;
	return 0;
}

bool setup_is_private(const struct setup *setup)
{
	return setup->folders.count > 0 || setup->ipc;
}

const char *setup_location(const struct setup *setup, size_t index)
{
	const char *location = setup->storage[index].location;

	return location[0] ? location : setup->folders.names[index];
}

/* Several folders may have one location, so there each is named after its path: ":var:tmp". */
char *setup_contents(char name[static TEXT_MAX], const struct setup *setup, size_t index)
{
	(void)text_copy(name, TEXT_MAX,
			setup->storage[index].location[0] ? setup->folders.names[index]
							  : "contents");
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = ':';
	return name;
}

bool setup_list_has(const struct setup_list *list, const char *name)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->names[i], name) == 0)
			return true;
	return false;
}

int setup_list_add(struct setup_list *list, const char *name)
{
	if (setup_list_has(list, name))
		return 0;
	if (list->count == SETUP_MAX_NAMES)
		return -E2BIG;

	int rc = text_copy(list->names[list->count], SETUP_NAME_SIZE, name);
	if (rc == 0)
		list->count++;
	return rc;
}

const char *setup_list_holding(const struct setup_list *list, const char *path)
{
	for (size_t i = 0; i < list->count; i++) {
		const char *rest = text_after(path, list->names[i]);
		if (rest && (*rest == '/' || *rest == '\0'))
			return list->names[i];
	}
	return NULL;
}
