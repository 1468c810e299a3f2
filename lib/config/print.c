/* A configuration as text and as JSON. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "config/schema.h"

static void print_keys(FILE *out, const struct config_section *section, const void *record)
{
	const struct config_key *key = NULL;

	for (size_t i = 0; (key = config_key_at(section, i)); i++) {
		struct config_field field = config_field_of(key, record);
		bool is_list = config_key_is_list(key);

		if (!config_field_has_value(field))
			continue;
		(void)fprintf(out, "%s%s = %s", section->name ? "    " : "", key->name,
			      is_list ? "{" : "");
		config_types[key->type].print(out, field);
		(void)fputs(is_list ? "}\n" : "\n", out);
	}
}

static void print_section(FILE *out, const struct config_section *section, const char *title,
			  const void *record)
{
	(void)fprintf(out, "\n%s ", section->name);
	if (title)
		config_print_quoted(out, title);
	(void)fputs(title ? " {\n" : "{\n", out);
	print_keys(out, section, record);
	(void)fputs("}\n", out);
}

static void print_array(FILE *out, const struct config *config, const struct config_array *array)
{
	for (size_t i = 0; i < config_array_count(config, array); i++) {
		const struct config_head *head = config_array_at(config, array, i);

		print_section(out, head->section, head->title, head);
	}
}

char *config_to_text(const struct config *config)
{
	const struct config_section *section = NULL;
	char *text = NULL;
	size_t length = 0;
	FILE *out = open_memstream(&text, &length);
	if (!out)
		return NULL;

	print_keys(out, &config_top_level, config);
	for (size_t i = 0; (section = config_section_at(i)); i++)
		if (!section->array && config_section_is_on(config, section))
			print_section(out, section, NULL, config);
	for (size_t i = 0; i < CONFIG_ARRAYS; i++)
		print_array(out, config, &config_arrays[i]);

	bool out_of_memory = ferror(out);
	if (fclose(out) == 0 && !out_of_memory)
		return text;
	free(text);
	return NULL;
}

/* Add the keys of RECORD to OBJECT, and return it. */
static json_t *add_keys(json_t *object, const struct config_section *section, const void *record)
{
	const struct config_key *key = NULL;
	int failed = 0;

	for (size_t i = 0; (key = config_key_at(section, i)); i++) {
		struct config_field field = config_field_of(key, record);
		json_t *value = config_field_has_value(field)
					? config_types[key->type].to_json(field)
					: json_null();

		failed |= json_object_set_new(object, key->name, value);
	}
	return config_json_unless(failed, object);
}

static json_t *array_to_json(const struct config *config, const struct config_array *array)
{
	json_t *records = json_array();
	int failed = 0;

	for (size_t i = 0; i < config_array_count(config, array); i++) {
		const struct config_head *head = config_array_at(config, array, i);
		json_t *object =
			json_pack("{ss ss?}", "section", head->section->name, "title", head->title);

		object = add_keys(object, head->section, head);
		failed |= json_array_append_new(records, object);
	}
	return config_json_unless(failed, records);
}

static json_t *section_to_json(const struct config *config, const struct config_section *section)
{
	if (!config_section_is_on(config, section))
		return json_null();
	return add_keys(json_object(), section, config);
}

json_t *config_to_json(const struct config *config)
{
	json_t *root = section_to_json(config, &config_top_level);
	const struct config_section *section = NULL;
	int failed = 0;

	for (size_t i = 0; (section = config_section_at(i)); i++)
		if (!section->array)
			failed |= json_object_set_new(root, section->name,
						      section_to_json(config, section));
	for (size_t i = 0; i < CONFIG_ARRAYS; i++)
		failed |= json_object_set_new(root, config_arrays[i].name,
					      array_to_json(config, &config_arrays[i]));
	return config_json_unless(failed, root);
}
