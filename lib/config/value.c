#include "config/value.h"

#include <errno.h>
#include <jansson.h>
#include <limits.h>
#include <string.h>

#include "config/error.h"
#include "config/pool.h"
#include "sys/units.h"

#define WHOLE 10000 /* basis points */
#define CENTURY_MS (INT64_C(100) * 365 * 24 * 3600 * 1000)

static void *field_of(const struct config_target *target)
{
	return (char *)target->record + target->key->offset;
}

static int refuse(const struct config_target *target, const char *text, const char *objection)
{
	return config_fail(target->error, target->line, "%s '%.200s': %s", target->key->name, text,
			   objection);
}

/* Turn RC, from a parser, into an error that says what is EXPECTED. */
static int judge(const struct config_target *target, const char *text, int rc, const char *expected)
{
	if (rc == 0 && target->key->positive && !config_field_is_set(target->key, target->record))
		return refuse(target, text, "it must be more than 0");
	return rc == 0 ? 0 : refuse(target, text, rc == -ERANGE ? "out of range" : expected);
}

static int put_choice(const struct config_target *target, const char *text)
{
	char expected[128] = "expected";
	unsigned *field = field_of(target);

	for (const struct config_choice *choice = target->key->choices; choice->name; choice++) {
		if (strcasecmp(choice->name, text) == 0) {
			*field = choice->value | (target->key->type == CONFIG_FLAGS ? *field : 0);
			return 0;
		}
	}
	for (const struct config_choice *choice = target->key->choices; choice->name; choice++) {
		const char *joint = choice == target->key->choices ? ""
				    : choice[1].name		   ? ","
								   : " or";

		(void)text_append(expected, sizeof(expected), "%s %s", joint, choice->name);
	}
	return refuse(target, text, expected);
}

static int put_number(const struct config_target *target, const char *text)
{
	int64_t number = 0;
	int rc = number_parse(text, 0, UINT_MAX - 1, &number);

	*(unsigned *)field_of(target) = (unsigned)number;
	return judge(target, text, rc, "expected a whole number");
}

static const char *unit_of(const char *text)
{
	return text + strspn(text, "0123456789. +");
}

static int put_duration(const struct config_target *target, const char *text)
{
	int64_t *field = field_of(target);
	bool is_age = target->key->type == CONFIG_AGE;

	if (is_age && strcasecmp(text, "never") == 0) {
		*field = CONFIG_NEVER;
		return 0;
	}
	int rc = duration_parse(text, field);
	if (rc == 0 && *field > CENTURY_MS)
		rc = -ERANGE;
	if (rc == 0 && *field > 0 && target->key->needs_unit && !*unit_of(text))
		return refuse(target, text, "it needs a unit, as in 30m, 12h or 7d");
	if (rc == 0 && target->key->needs_unit && strcmp(unit_of(text), "M") == 0)
		return refuse(target, text,
			      "M could be minutes or months; write m, or count in days");
	return judge(target, text, rc,
		     is_age ? "expected never, or a duration such as 12h or 7 days"
			    : "expected a duration such as 30s, 1h30m or 7 days");
}

static int put_size(const struct config_target *target, const char *text, uint64_t *bytes)
{
	int rc = size_parse(text, bytes);

	if (rc == 0 && *bytes > INT64_MAX)
		rc = -ERANGE;
	/* Slurm would read megabytes, and most tools bytes. */
	if (rc == 0 && *bytes > 0 && !*unit_of(text))
		return refuse(target, text, "it needs a unit, as in 512M or 8G");
	return judge(target, text, rc, "expected a size such as 512M or 8GiB");
}

static int put_amount(const struct config_target *target, const char *text)
{
	struct config_amount *amount = field_of(target);
	double percent = 0;
	int64_t number = 0;
	int rc = 0;

	*amount = (struct config_amount){};
	if (strchr(text, '%')) {
		rc = percent_parse(text, &percent);
		amount->basis_points = (unsigned)(percent * WHOLE / 100 + 0.5);
		if (percent > 0 && amount->basis_points == 0)
			rc = -ERANGE;
		return judge(target, text, rc, "expected a share such as 5% or 2.5%");
	}
	if (target->key->type == CONFIG_SIZE_SHARE)
		return put_size(target, text, &amount->absolute);

	rc = number_parse(text, 0, INT64_MAX, &number);
	amount->absolute = (uint64_t)number;
	return judge(target, text, rc, "expected a whole number, or a share such as 5%");
}

static bool is_utf8(const char *text)
{
	json_auto_t *string = json_string(text);

	return string != NULL;
}

int config_value_text(const struct config_target *target, const char *text, char **copy)
{
	if (strlen(text) > CONFIG_MAX_VALUE_BYTES)
		return refuse(target, text, "longer than a path can be");
	if (!is_utf8(text))
		return refuse(target, text, "not UTF-8; save the file in that encoding");

	*copy = config_strdup(target->config, text);
	if (!*copy)
		return config_fail_errno(target->error, -ENOMEM);

	const char *objection = target->key->vet ? target->key->vet(*copy) : NULL;
	return objection ? refuse(target, text, objection) : 0;
}

static int put_item(const struct config_target *target, const char *text)
{
	struct config_list *list = field_of(target);
	int most = target->key->most_items ?: CONFIG_MAX_LIST_ITEMS;
	char *item = NULL;

	if (list->count == (size_t)most)
		return config_fail(target->error, target->line, "a list holds at most %d items",
				   most);

	int rc = config_value_text(target, text, &item);
	if (rc == 0 && config_list_add(target->config, list, item) < 0)
		return config_fail_errno(target->error, -ENOMEM);
	return rc;
}

int config_value_put(const struct config_target *target, const char *text)
{
	void *field = field_of(target);

	switch (target->key->type) {
	case CONFIG_BOOL:
		return judge(target, text, boolean_parse(text, field), "expected yes or no");
	case CONFIG_CHOICE:
	case CONFIG_FLAGS:
		return put_choice(target, text);
	case CONFIG_NUMBER:
		return put_number(target, text);
	case CONFIG_DURATION:
	case CONFIG_AGE:
		return put_duration(target, text);
	case CONFIG_SIZE:
		return put_size(target, text, field);
	case CONFIG_SIZE_SHARE:
	case CONFIG_NUMBER_SHARE:
		return put_amount(target, text);
	case CONFIG_STRING:
		return config_value_text(target, text, field);
	case CONFIG_LIST:
		break;
	}
	return put_item(target, text);
}

int config_value_clear(const struct config_target *target)
{
	if (target->key->type == CONFIG_FLAGS)
		*(unsigned *)field_of(target) = 0;
	else if (config_list_clear(target->config, field_of(target)) < 0)
		return config_fail_errno(target->error, -ENOMEM);
	return 0;
}

int config_value_reset(const struct config_target *target)
{
	const char *initial = target->key->initial;
	char words[64];
	char *rest = NULL;

	if (!config_key_is_list(target->key))
		return initial ? config_value_put(target, initial) : 0;

	(void)text_copy(words, sizeof(words), initial ? initial : "");
	int rc = config_value_clear(target);
	for (char *word = strtok_r(words, " ", &rest); word && rc == 0;
	     word = strtok_r(NULL, " ", &rest))
		rc = config_value_put(target, word);
	return rc;
}

uint64_t config_amount_of(struct config_amount amount, uint64_t total)
{
	return amount.absolute + total / WHOLE * amount.basis_points +
	       total % WHOLE * amount.basis_points / WHOLE;
}
