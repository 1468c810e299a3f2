/* A configuration as JSON. */
#include <jansson.h>

#include "config/schema.h"

/* Returns VALUE, or drops it if anything FAILED to go into it. */
static json_t *unless(int failed, json_t *value)
{
	if (!failed)
		return value;
	json_decref(value);
	return NULL;
}

static json_t *list_to_json(const struct config_list *list)
{
	json_t *array = json_array();
	int failed = 0;

	for (size_t i = 0; i < list->count; i++)
		failed |= json_array_append_new(array, json_string(list->items[i]));
	return unless(failed, array);
}

static json_t *flags_to_json(const struct config_choice *choice, unsigned value)
{
	json_t *array = json_array();
	int failed = 0;

	for (; choice->name; choice++)
		if (value & choice->value)
			failed |= json_array_append_new(array, json_string(choice->name));
	return unless(failed, array);
}

static json_t *choice_to_json(const struct config_choice *choice, unsigned value)
{
	while (choice->name && choice->value != value)
		choice++;
	return json_string(choice->name);
}

static json_t *duration_to_json(int64_t duration_ms)
{
	if (duration_ms == CONFIG_NEVER)
		return json_string("never");
	return duration_ms % 1000 ? json_real((double)duration_ms / 1000)
				  : json_integer(duration_ms / 1000);
}

static json_t *amount_to_json(const struct config_amount *amount)
{
	if (amount->basis_points > 0)
		return json_pack("{sf}", "percent", amount->basis_points / 100.0);
	return json_integer((json_int_t)amount->absolute);
}

static json_t *value_to_json(const struct config_key *key, const void *field)
{
	switch (key->type) {
	case CONFIG_BOOL:
		return json_boolean(*(const bool *)field);
	case CONFIG_CHOICE:
		return choice_to_json(key->choices, *(const unsigned *)field);
	case CONFIG_FLAGS:
		return flags_to_json(key->choices, *(const unsigned *)field);
	case CONFIG_NUMBER:
		return json_integer(*(const unsigned *)field);
	case CONFIG_DURATION:
	case CONFIG_AGE:
		return duration_to_json(*(const int64_t *)field);
	case CONFIG_SIZE:
		return json_integer(*(const int64_t *)field);
	case CONFIG_SIZE_SHARE:
	case CONFIG_NUMBER_SHARE:
		return amount_to_json(field);
	case CONFIG_STRING:
		return json_string(*(const char *const *)field);
	case CONFIG_LIST:
		break;
	}
	return list_to_json(field);
}

/* Add the keys of RECORD to OBJECT, and return it. */
static json_t *with_keys(json_t *object, const struct config_section *section, const void *record)
{
	const struct config_key *key = NULL;
	int failed = 0;

	for (size_t i = 0; (key = config_key_at(section, i)); i++) {
		const void *field = (const char *)record + key->offset;
		bool is_given = key->initial || config_field_is_set(key, record);

		failed |= json_object_set_new(object, key->name,
					      is_given ? value_to_json(key, field) : json_null());
	}
	return unless(failed, object);
}

static json_t *array_to_json(const struct config *config, const struct config_array *array)
{
	json_t *records = json_array();
	int failed = 0;

	for (size_t i = 0; i < config_array_count(config, array); i++) {
		const struct config_head *head = config_array_at(config, array, i);
		json_t *object =
			json_pack("{ss ss?}", "section", head->section, "title", head->title);

		object = with_keys(object, config_section_find(head->section), head);
		failed |= json_array_append_new(records, object);
	}
	return unless(failed, records);
}

static json_t *section_to_json(const struct config *config, const struct config_section *section)
{
	if (!config_section_is_on(config, section))
		return json_null();
	return with_keys(json_object(), section, config);
}

json_t *config_to_json(const struct config *config)
{
	json_t *root = section_to_json(config, &config_sections[0]);
	int failed = 0;

	for (size_t i = 1; i < CONFIG_SECTIONS; i++)
		if (!config_sections[i].array)
			failed |= json_object_set_new(root, config_sections[i].name,
						      section_to_json(config, &config_sections[i]));
	for (size_t i = 0; i < CONFIG_ARRAYS; i++)
		failed |= json_object_set_new(root, config_arrays[i].name,
					      array_to_json(config, &config_arrays[i]));
	return unless(failed, root);
}
