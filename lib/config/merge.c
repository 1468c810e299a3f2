#include "config/merge.h"

#include <string.h>

#include "config/error.h"
#include "config/value.h"

static int reset_keys(struct config *config, const struct config_section *section, void *record,
		      struct config_error *error)
{
	struct config_target target = { .config = config, .record = record, .error = error };
	int rc = 0;

	for (size_t i = 0; rc == 0 && (target.key = config_key_at(section, i)); i++)
		rc = config_value_reset(&target);
	return rc;
}

int config_merge_defaults(struct config *config, struct config_error *error)
{
	static const char *const folders[CONFIG_BUILT_IN_SWEEPS] = {
		"/tmp",
		"/var/tmp",
		"/dev/shm",
		"/dev/hugepages",
	};
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < CONFIG_SECTIONS; i++)
		if (!config_sections[i].array)
			rc = reset_keys(config, &config_sections[i], config, error);
	for (size_t i = 0; rc == 0 && i < CONFIG_BUILT_IN_SWEEPS; i++) {
		struct config_head head = { .section = "sweep", .title = folders[i] };
		void *record = NULL;

		rc = config_merge_open(config, head, &record, error);
	}
	return rc;
}

static int copy_title(struct config *config, const struct config_section *section,
		      struct config_head *head, struct config_error *error)
{
	struct config_key key = { .name = section->name, .vet = section->vet_title };
	struct config_target target = { config, NULL, &key, head->line, error };
	char *title = NULL;
	int rc = head->title ? config_value_text(&target, head->title, &title) : 0;

	head->title = title;
	return rc;
}

static struct config_head *find_record(const struct config *config,
				       const struct config_array *array, struct config_head head)
{
	for (size_t i = 0; i < config_array_count(config, array); i++) {
		struct config_head *other = config_array_at(config, array, i);

		if (strcmp(other->section, head.section) == 0 &&
		    (!head.title || strcmp(other->title, head.title) == 0))
			return other;
	}
	return NULL;
}

static int add_record(struct config *config, const struct config_section *section,
		      struct config_head head, void **record, struct config_error *error)
{
	const struct config_array *array = section->array;
	size_t *count = (size_t *)((char *)config + array->count_offset);

	if (*count == array->capacity)
		return config_fail(error, head.line, "there can be at most %zu %s", array->capacity,
				   array->name);

	struct config_head *added = config_array_at(config, array, (*count)++);
	*added = head;
	*record = added;
	if (section->shared_keys)
		((struct config_check *)added)->kind = section->kind;
	return reset_keys(config, section, added, error);
}

int config_merge_open(struct config *config, struct config_head head, void **record,
		      struct config_error *error)
{
	const struct config_section *section = config_section_find(head.section);

	if (!section->array) {
		if (section->enabled_offset)
			*((bool *)config + section->enabled_offset) = true;
		*record = config;
		return 0;
	}

	int rc = copy_title(config, section, &head, error);
	if (rc < 0)
		return rc;

	struct config_head *found = find_record(config, section->array, head);
	if (!found)
		return add_record(config, section, head, record, error);
	if (found->file == head.file)
		return config_fail(error, head.line, CONFIG_GIVEN_TWICE, head.section, found->line);
	*found = head;
	*record = found;
	return 0;
}

static const char *vet_program(const struct config_list *run)
{
	const char *program = run->items[0];

	if (*program != '/')
		return "run must start with the program's full path";
	if (strstr(program, " -") || strstr(program, " /"))
		return "there is no shell, so run is a list: {'/bin/program', '--option'}";
	return NULL;
}

static const char *vet_record(const struct config_section *section, const void *record)
{
	const struct config_key *run = config_key_find(section, "run");
	const struct config_action *action = record;

	if (strcmp(section->name, "action") == 0 && !action->before && !action->after)
		return "it needs before or after";
	return run ? vet_program((const void *)((const char *)record + run->offset)) : NULL;
}

int config_merge_close(struct config_head head, const void *record, struct config_error *error)
{
	const struct config_section *section = config_section_find(head.section);
	const struct config_key *key = NULL;

	for (size_t i = 0; (key = config_key_at(section, i)); i++)
		if (key->required && !config_field_is_set(key, record))
			return config_fail(error, head.line, "%s: it needs %s", head.section,
					   key->name);

	const char *objection = vet_record(section, record);
	return objection ? config_fail(error, head.line, "%s: %s", head.section, objection) : 0;
}
