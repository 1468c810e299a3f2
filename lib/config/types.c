#include "config/types.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <limits.h>
#include <string.h>

#include "config/internal.h"
#include "sys/units.h"

#define ALL_BASIS_POINTS 10000
#define CENTURY_MS (INT64_C(100) * 365 * 24 * 3600 * 1000)

struct config_field config_field_of(const struct config_key *key, const void *record)
{
	if (key->in_settings)
		record = ((const struct config_check *)record)->settings;
	return (struct config_field){ key, (char *)record + key->offset };
}

bool config_field_is_set(struct config_field field)
{
	return config_types[field.key->type].is_set(field);
}

bool config_field_has_value(struct config_field field)
{
	return field.key->default_text || config_field_is_set(field);
}

bool config_key_is_list(const struct config_key *key)
{
	return config_types[key->type].clear != NULL;
}

json_t *config_json_unless(int failed, json_t *value)
{
	if (!failed)
		return value;
	json_decref(value);
	return NULL;
}

static int refuse(const struct config_target *target, const char *text, const char *why)
{
	return config_fail(target->error, target->line, "%s '%.200s': %s", target->field.key->name,
			   text, why);
}

/* RC comes from a parser in sys/units.h. If TEXT has the wrong form, say what is EXPECTED. */
static int finish_parse(const struct config_target *target, const char *text, int rc,
			const char *expected)
{
	if (rc < 0)
		return refuse(target, text, rc == -ERANGE ? "out of range" : expected);
	if (target->field.key->positive && !config_field_is_set(target->field))
		return refuse(target, text, "it must be more than 0");
	return 0;
}

static const char *unit_of(const char *text)
{
	return text + strspn(text, "0123456789. +");
}

/* Booleans. */

static int parse_bool(const struct config_target *target, const char *text)
{
	int rc = boolean_parse(text, target->field.value);

	return finish_parse(target, text, rc, "expected yes or no");
}

static bool bool_is_set(struct config_field field)
{
	return *(bool *)field.value;
}

static void print_bool(FILE *out, struct config_field field)
{
	(void)fputs(*(bool *)field.value ? "yes" : "no", out);
}

static json_t *bool_to_json(struct config_field field)
{
	return json_boolean(*(bool *)field.value);
}

/* Whole numbers. */

static int parse_number(const struct config_target *target, const char *text)
{
	int64_t number = 0;
	int rc = number_parse(text, 0, UINT_MAX - 1, &number);

	*(unsigned *)target->field.value = (unsigned)number;
	return finish_parse(target, text, rc, "expected a whole number");
}

static bool unsigned_is_set(struct config_field field)
{
	return *(unsigned *)field.value != 0;
}

static void print_number(FILE *out, struct config_field field)
{
	(void)fprintf(out, "%u", *(unsigned *)field.value);
}

static json_t *number_to_json(struct config_field field)
{
	return json_integer(*(unsigned *)field.value);
}

/* One choice, or flags, which are any number of choices. */

static int refuse_choice(const struct config_target *target, const char *text)
{
	const struct config_choice *choice = target->field.key->choices;
	char expected[128];

	(void)text_format(expected, sizeof(expected), "expected %s", choice->name);
	while ((++choice)->name)
		(void)text_append(expected, sizeof(expected), "%s %s", choice[1].name ? "," : " or",
				  choice->name);
	return refuse(target, text, expected);
}

static int parse_choice(const struct config_target *target, const char *text)
{
	const struct config_key *key = target->field.key;
	unsigned *value = target->field.value;

	for (const struct config_choice *choice = key->choices; choice->name; choice++) {
		if (strcasecmp(choice->name, text) == 0) {
			*value = choice->value | (key->type == CONFIG_FLAGS ? *value : 0);
			return 0;
		}
	}
	return refuse_choice(target, text);
}

static const char *choice_name(struct config_field field)
{
	const struct config_choice *choice = field.key->choices;

	while (choice->name && choice->value != *(unsigned *)field.value)
		choice++;
	return choice->name;
}

static void print_choice(FILE *out, struct config_field field)
{
	(void)fputs(choice_name(field), out);
}

static json_t *choice_to_json(struct config_field field)
{
	return json_string(choice_name(field));
}

static void print_flags(FILE *out, struct config_field field)
{
	const char *separator = "";

	for (const struct config_choice *choice = field.key->choices; choice->name; choice++) {
		if (*(unsigned *)field.value & choice->value) {
			(void)fprintf(out, "%s%s", separator, choice->name);
			separator = ", ";
		}
	}
}

static json_t *flags_to_json(struct config_field field)
{
	json_t *array = json_array();
	int failed = 0;

	for (const struct config_choice *choice = field.key->choices; choice->name; choice++)
		if (*(unsigned *)field.value & choice->value)
			failed |= json_array_append_new(array, json_string(choice->name));
	return config_json_unless(failed, array);
}

static int clear_flags(const struct config_target *target)
{
	*(unsigned *)target->field.value = 0;
	return 0;
}

/* Durations, and ages, which may also be "never". */

static int parse_duration(const struct config_target *target, const char *text)
{
	const struct config_key *key = target->field.key;
	int64_t *duration_ms = target->field.value;
	bool is_age = key->type == CONFIG_AGE;

	if (is_age && strcasecmp(text, "never") == 0) {
		*duration_ms = CONFIG_NEVER;
		return 0;
	}
	int rc = duration_parse(text, duration_ms);
	if (rc == 0 && *duration_ms > CENTURY_MS)
		rc = -ERANGE;
	if (rc == 0 && *duration_ms > 0 && key->needs_unit && !*unit_of(text))
		return refuse(target, text, "it needs a unit, as in 30m, 12h or 7d");
	if (rc == 0 && key->needs_unit && strcmp(unit_of(text), "M") == 0)
		return refuse(target, text,
			      "M could be minutes or months; write m, or count in days");
	return finish_parse(target, text, rc,
			    is_age ? "expected never, or a duration such as 12h or 7 days"
				   : "expected a duration such as 30s, 1h30m or 7 days");
}

static bool int64_is_set(struct config_field field)
{
	return *(int64_t *)field.value != 0;
}

static void print_duration(FILE *out, struct config_field field)
{
	int64_t duration_ms = *(int64_t *)field.value;

	(void)fputs(duration_ms == CONFIG_NEVER ? "never" : DURATION_TEXT(duration_ms), out);
}

static json_t *duration_to_json(struct config_field field)
{
	int64_t duration_ms = *(int64_t *)field.value;

	if (duration_ms == CONFIG_NEVER)
		return json_string("never");
	return duration_ms % 1000 ? json_real((double)duration_ms / 1000)
				  : json_integer(duration_ms / 1000);
}

/* Sizes. */

static int parse_bytes(const struct config_target *target, const char *text, uint64_t *bytes)
{
	int rc = size_parse(text, bytes);

	if (rc == 0 && *bytes > INT64_MAX)
		rc = -ERANGE;
	/* Slurm reads a bare number as megabytes, and most other tools read it as bytes. */
	if (rc == 0 && *bytes > 0 && !*unit_of(text))
		return refuse(target, text, "it needs a unit, as in 512M or 8G");
	return finish_parse(target, text, rc, "expected a size such as 512M or 8GiB");
}

static int parse_size(const struct config_target *target, const char *text)
{
	return parse_bytes(target, text, target->field.value);
}

/* Uses the largest unit that keeps the size exact. */
static void print_bytes(FILE *out, uint64_t bytes)
{
	const char *unit = "BKMGT";

	for (; bytes > 0 && bytes % 1024 == 0 && unit[1]; unit++)
		bytes /= 1024;
	(void)fprintf(out, "%" PRIu64 "%c", bytes, *unit);
}

static void print_size(FILE *out, struct config_field field)
{
	print_bytes(out, *(uint64_t *)field.value);
}

static json_t *size_to_json(struct config_field field)
{
	return json_integer(*(int64_t *)field.value);
}

/* Amounts: a percentage, or else a size or a number. */

static int parse_amount(const struct config_target *target, const char *text)
{
	struct config_amount *amount = target->field.value;

	*amount = (struct config_amount){};
	if (strchr(text, '%')) {
		double percent = 0;
		int rc = percent_parse(text, &percent);

		amount->basis_points = (unsigned)(percent * ALL_BASIS_POINTS / 100 + 0.5);
		if (percent > 0 && amount->basis_points == 0)
			rc = -ERANGE;
		return finish_parse(target, text, rc, "expected a share such as 5% or 2.5%");
	}
	if (target->field.key->type == CONFIG_SIZE_OR_PERCENT)
		return parse_bytes(target, text, &amount->absolute);

	int64_t number = 0;
	int rc = number_parse(text, 0, INT64_MAX, &number);
	amount->absolute = (uint64_t)number;
	return finish_parse(target, text, rc, "expected a whole number, or a share such as 5%");
}

static bool amount_is_set(struct config_field field)
{
	const struct config_amount *amount = field.value;

	return amount->absolute != 0 || amount->basis_points != 0;
}

static void print_amount(FILE *out, struct config_field field)
{
	const struct config_amount *amount = field.value;

	if (amount->basis_points > 0)
		(void)fprintf(out, "%g%%", amount->basis_points / 100.0);
	else if (field.key->type == CONFIG_SIZE_OR_PERCENT)
		print_bytes(out, amount->absolute);
	else
		(void)fprintf(out, "%" PRIu64, amount->absolute);
}

static json_t *amount_to_json(struct config_field field)
{
	const struct config_amount *amount = field.value;

	if (amount->basis_points > 0)
		return json_pack("{sf}", "percent", amount->basis_points / 100.0);
	return json_integer((json_int_t)amount->absolute);
}

uint64_t config_amount_of(struct config_amount amount, uint64_t total)
{
	return amount.absolute + total / ALL_BASIS_POINTS * amount.basis_points +
	       total % ALL_BASIS_POINTS * amount.basis_points / ALL_BASIS_POINTS;
}

/* Strings. */

static bool is_utf8(const char *text)
{
	json_auto_t *string = json_string(text);

	return string != NULL;
}

/* Set *COPY to a validated copy of TEXT that the configuration owns. */
static int copy_string(const struct config_target *target, const char *text, char **copy)
{
	config_validator *validate = target->field.key->validate;

	if (strlen(text) > CONFIG_MAX_VALUE_BYTES)
		return refuse(target, text, "longer than a path can be");
	if (!is_utf8(text))
		return refuse(target, text, "not UTF-8; save the file in that encoding");

	*copy = config_strdup(target->config, text);
	if (!*copy)
		return config_fail_errno(target->error, -ENOMEM);

	const char *why = validate ? validate(*copy) : NULL;
	return why ? refuse(target, text, why) : 0;
}

static int parse_string(const struct config_target *target, const char *text)
{
	return copy_string(target, text, target->field.value);
}

static bool string_is_set(struct config_field field)
{
	return *(const char **)field.value != NULL;
}

void config_print_quoted(FILE *out, const char *text)
{
	(void)fputc('\'', out);
	for (; *text; text++) {
		/* A backslash is escaped only before a quote, another backslash or the end. */
		if (*text == '\'' ||
		    (*text == '\\' && (text[1] == '\\' || text[1] == '\'' || !text[1])))
			(void)fputc('\\', out);
		(void)fputc(*text, out);
	}
	(void)fputc('\'', out);
}

static void print_string(FILE *out, struct config_field field)
{
	config_print_quoted(out, *(const char **)field.value);
}

static json_t *string_to_json(struct config_field field)
{
	return json_string(*(const char **)field.value);
}

/* Lists of strings. */

static int parse_item(const struct config_target *target, const char *text)
{
	struct config_list *list = target->field.value;
	int max_items = target->field.key->max_items ?: CONFIG_MAX_LIST_ITEMS;
	char *item = NULL;

	if (list->count == (size_t)max_items)
		return config_fail(target->error, target->line, "a list holds at most %d items",
				   max_items);

	int rc = copy_string(target, text, &item);
	if (rc == 0 && config_list_add(target->config, list, item) < 0)
		return config_fail_errno(target->error, -ENOMEM);
	return rc;
}

static bool list_is_set(struct config_field field)
{
	return ((struct config_list *)field.value)->count > 0;
}

static void print_list(FILE *out, struct config_field field)
{
	const struct config_list *list = field.value;

	for (size_t i = 0; i < list->count; i++) {
		(void)fputs(i > 0 ? ", " : "", out);
		config_print_quoted(out, list->items[i]);
	}
}

static json_t *list_to_json(struct config_field field)
{
	const struct config_list *list = field.value;
	json_t *array = json_array();
	int failed = 0;

	for (size_t i = 0; i < list->count; i++)
		failed |= json_array_append_new(array, json_string(list->items[i]));
	return config_json_unless(failed, array);
}

static int clear_list(const struct config_target *target)
{
	int rc = config_list_clear(target->config, target->field.value);

	return rc < 0 ? config_fail_errno(target->error, rc) : 0;
}

const struct config_type_ops config_types[] = {
	[CONFIG_BOOL] = { parse_bool, bool_is_set, print_bool, bool_to_json, NULL },
	[CONFIG_NUMBER] = { parse_number, unsigned_is_set, print_number, number_to_json, NULL },
	[CONFIG_CHOICE] = { parse_choice, unsigned_is_set, print_choice, choice_to_json, NULL },
	[CONFIG_FLAGS] = { parse_choice, unsigned_is_set, print_flags, flags_to_json, clear_flags },
	[CONFIG_DURATION] = { parse_duration, int64_is_set, print_duration, duration_to_json,
			      NULL },
	[CONFIG_AGE] = { parse_duration, int64_is_set, print_duration, duration_to_json, NULL },
	[CONFIG_SIZE] = { parse_size, int64_is_set, print_size, size_to_json, NULL },
	[CONFIG_SIZE_OR_PERCENT] = { parse_amount, amount_is_set, print_amount, amount_to_json,
				     NULL },
	[CONFIG_NUMBER_OR_PERCENT] = { parse_amount, amount_is_set, print_amount, amount_to_json,
				       NULL },
	[CONFIG_STRING] = { parse_string, string_is_set, print_string, string_to_json, NULL },
	[CONFIG_LIST] = { parse_item, list_is_set, print_list, list_to_json, clear_list },
};
