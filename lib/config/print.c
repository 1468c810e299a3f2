/* A configuration as canonical text. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "config/schema.h"
#include "sys/units.h"

static void print_quoted(FILE *out, const char *text)
{
	(void)fputc('\'', out);
	for (; *text; text++) {
		/* A backslash is literal unless it could be taken to protect what follows. */
		if (*text == '\'' ||
		    (*text == '\\' && (text[1] == '\\' || text[1] == '\'' || !text[1])))
			(void)fputc('\\', out);
		(void)fputc(*text, out);
	}
	(void)fputc('\'', out);
}

static void print_list(FILE *out, const struct config_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		(void)fputs(i > 0 ? ", " : "", out);
		print_quoted(out, list->items[i]);
	}
}

static void print_choices(FILE *out, const struct config_key *key, unsigned value)
{
	const char *joint = "";

	for (const struct config_choice *choice = key->choices; choice->name; choice++) {
		if (key->type == CONFIG_FLAGS ? value & choice->value : value == choice->value) {
			(void)fprintf(out, "%s%s", joint, choice->name);
			joint = ", ";
		}
	}
}

/* In the largest unit that keeps it exact. */
static void print_size(FILE *out, uint64_t bytes)
{
	const char *unit = "BKMGT";

	for (; bytes > 0 && bytes % 1024 == 0 && unit[1]; unit++)
		bytes /= 1024;
	(void)fprintf(out, "%" PRIu64 "%c", bytes, *unit);
}

static void print_amount(FILE *out, enum config_type type, const struct config_amount *amount)
{
	if (amount->basis_points > 0)
		(void)fprintf(out, "%g%%", amount->basis_points / 100.0);
	else if (type == CONFIG_SIZE_SHARE)
		print_size(out, amount->absolute);
	else
		(void)fprintf(out, "%" PRIu64, amount->absolute);
}

static void print_duration(FILE *out, int64_t duration_ms)
{
	(void)fputs(duration_ms == CONFIG_NEVER ? "never" : DURATION_TEXT(duration_ms), out);
}

static void print_value(FILE *out, const struct config_key *key, const void *field)
{
	switch (key->type) {
	case CONFIG_BOOL:
		(void)fputs(*(const bool *)field ? "yes" : "no", out);
		break;
	case CONFIG_CHOICE:
	case CONFIG_FLAGS:
		print_choices(out, key, *(const unsigned *)field);
		break;
	case CONFIG_NUMBER:
		(void)fprintf(out, "%u", *(const unsigned *)field);
		break;
	case CONFIG_DURATION:
	case CONFIG_AGE:
		print_duration(out, *(const int64_t *)field);
		break;
	case CONFIG_SIZE:
		print_size(out, *(const uint64_t *)field);
		break;
	case CONFIG_SIZE_SHARE:
	case CONFIG_NUMBER_SHARE:
		print_amount(out, key->type, field);
		break;
	case CONFIG_STRING:
		print_quoted(out, *(const char *const *)field);
		break;
	case CONFIG_LIST:
		print_list(out, field);
		break;
	}
}

static void print_keys(FILE *out, const struct config_section *section, const void *record)
{
	const struct config_key *key = NULL;

	for (size_t i = 0; (key = config_key_at(section, i)); i++) {
		bool is_list = config_key_is_list(key);

		if (!key->initial && !config_field_is_set(key, record))
			continue;
		(void)fprintf(out, "%s%s = %s", section->name ? "    " : "", key->name,
			      is_list ? "{" : "");
		print_value(out, key, (const char *)record + key->offset);
		(void)fputs(is_list ? "}\n" : "\n", out);
	}
}

static void print_section(FILE *out, const struct config_section *section, const char *title,
			  const void *record)
{
	(void)fprintf(out, "\n%s ", section->name);
	if (title)
		print_quoted(out, title);
	(void)fputs(title ? " {\n" : "{\n", out);
	print_keys(out, section, record);
	(void)fputs("}\n", out);
}

static void print_array(FILE *out, const struct config *config, const struct config_array *array)
{
	for (size_t i = 0; i < config_array_count(config, array); i++) {
		const struct config_head *head = config_array_at(config, array, i);

		print_section(out, config_section_find(head->section), head->title, head);
	}
}

char *config_to_text(const struct config *config)
{
	char *text = NULL;
	size_t length = 0;
	FILE *out = open_memstream(&text, &length);
	if (!out)
		return NULL;

	print_keys(out, &config_sections[0], config);
	for (size_t i = 1; i < CONFIG_SECTIONS; i++)
		if (!config_sections[i].array && config_section_is_on(config, &config_sections[i]))
			print_section(out, &config_sections[i], NULL, config);
	for (size_t i = 0; i < CONFIG_ARRAYS; i++)
		print_array(out, config, &config_arrays[i]);

	bool short_of_memory = ferror(out);
	if (fclose(out) == 0 && !short_of_memory)
		return text;
	free(text);
	return NULL;
}
