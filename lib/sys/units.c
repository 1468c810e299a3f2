#include "sys/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "sys/scope.h"
#include "sys/text.h"

enum {
	SECOND = 1000,
	MINUTE = 60 * SECOND,
	HOUR = 60 * MINUTE,
	DAY = 24 * HOUR
};

struct unit {
	const char *names; /* separated by spaces */
	int64_t factor;
};

static const struct unit time_units[] = {
	{ "w wk wks week weeks", 7L * DAY },
	{ "d day days", DAY },
	{ "h hr hrs hour hours", HOUR },
	{ "m min mins minute minutes", MINUTE },
	{ "s sec secs second seconds", SECOND },
	{ "ms msec millisecond milliseconds", 1 },
	{ NULL, 0 },
};

static const struct unit size_units[] = {
	{ "b byte bytes", 1 },
	{ "k kb kib", 1LL << 10 },
	{ "m mb mib", 1LL << 20 },
	{ "g gb gib", 1LL << 30 },
	{ "t tb tib", 1LL << 40 },
	{ "p pb pib", 1LL << 50 },
	{ NULL, 0 },
};

static const char *skip_spaces(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static bool among(const char *names, const char *word, size_t length)
{
	while (*names) {
		size_t name_length = strcspn(names, " ");
		if (name_length == length && strncasecmp(names, word, length) == 0)
			return true;
		names = skip_spaces(names + name_length);
	}
	return false;
}

static int take_digits(const char **text, int64_t *number)
{
	if (!isdigit((unsigned char)**text))
		return -EINVAL;
	for (*number = 0; isdigit((unsigned char)**text); (*text)++)
		if (__builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, **text - '0', number))
			return -ERANGE;
	return 0;
}

/* By hand, since strtod() would take exponents, "inf" and the locale's comma. */
static double take_fraction(const char **text)
{
	double digits = 0;
	double scale = 1;

	if (**text != '.' || !isdigit((unsigned char)(*text)[1]))
		return 0;
	for ((*text)++; isdigit((unsigned char)**text); (*text)++) {
		if (scale < 1e15) {
			digits = digits * 10 + (**text - '0');
			scale *= 10;
		}
	}
	return digits / scale;
}

/* The factor of the unit that comes next: BARE_FACTOR if there is none, 0 if it is unknown. */
static int64_t take_unit(const char **text, const struct unit *units, int64_t bare_factor)
{
	const char *word = skip_spaces(*text);
	size_t length = 0;

	while (isalpha((unsigned char)word[length]))
		length++;
	*text = skip_spaces(word + length);
	if (length == 0)
		return **text ? 0 : bare_factor;
	while (units->names && !among(units->names, word, length))
		units++;
	return units->factor;
}

/* Add a quantity such as "1.5 h" to *SUM. */
static int take_quantity(const char **text, const struct unit *units, int64_t bare_factor,
			 int64_t *sum)
{
	int64_t amount;
	int rc = take_digits(text, &amount);
	if (rc < 0)
		return rc;

	double fraction = take_fraction(text);
	int64_t factor = take_unit(text, units, bare_factor);
	if (factor == 0)
		return -EINVAL;
	if (__builtin_mul_overflow(amount, factor, &amount) ||
	    __builtin_add_overflow(amount, (int64_t)(fraction * (double)factor + 0.5), &amount) ||
	    __builtin_add_overflow(*sum, amount, sum))
		return -ERANGE;
	return 0;
}

int number_parse(const char *text, int64_t min, int64_t max, int64_t *number)
{
	text = skip_spaces(text);
	bool negative = *text == '-';
	if (negative || *text == '+')
		text++;

	int64_t value;
	int rc = take_digits(&text, &value);
	if (rc < 0)
		return rc;
	if (*skip_spaces(text))
		return -EINVAL;
	if (negative)
		value = -value;
	if (value < min || value > max)
		return -ERANGE;
	*number = value;
	return 0;
}

/* Add a field of "D-H:M:S" to *SUM, if SEPARATOR follows it. */
static bool take_clock_field(const char **text, char separator, int64_t factor, int64_t *sum)
{
	const char *end = *text;
	int64_t field;

	if (take_digits(&end, &field) < 0 || field > INT32_MAX || *skip_spaces(end) != separator)
		return false;
	*text = skip_spaces(end) + 1;
	*sum += field * factor;
	return true;
}

static int clock_parse(const char *text, int64_t *sum)
{
	(void)take_clock_field(&text, '-', DAY, sum);
	bool whole = take_clock_field(&text, ':', HOUR, sum) &&
		     take_clock_field(&text, ':', MINUTE, sum) &&
		     take_clock_field(&text, '\0', SECOND, sum);
	return whole ? 0 : -EINVAL;
}

static int quantities_parse(const char *text, int64_t *sum)
{
	int rc = take_quantity(&text, time_units, SECOND, sum);

	/* In "1h30" the 30 could be minutes or seconds, so later parts need their unit. */
	while (rc == 0 && *text)
		rc = take_quantity(&text, time_units, 0, sum);
	return rc;
}

int duration_parse(const char *text, int64_t *duration_ms)
{
	int64_t sum = 0;

	text = skip_spaces(text);
	int rc = strchr(text, ':') ? clock_parse(text, &sum) : quantities_parse(text, &sum);
	if (rc == 0)
		*duration_ms = sum;
	return rc;
}

int size_parse(const char *text, uint64_t *bytes)
{
	int64_t sum = 0;

	text = skip_spaces(text);
	int rc = take_quantity(&text, size_units, 1, &sum);
	if (rc < 0)
		return rc;
	if (*text)
		return -EINVAL;
	*bytes = (uint64_t)sum;
	return 0;
}

int percent_parse(const char *text, double *percent)
{
	int64_t whole;

	text = skip_spaces(text);
	int rc = take_digits(&text, &whole);
	if (rc < 0)
		return rc;

	double value = (double)whole + take_fraction(&text);
	text = skip_spaces(text);
	if (*text != '%' || *skip_spaces(text + 1))
		return -EINVAL;
	if (value > 100)
		return -ERANGE;
	*percent = value;
	return 0;
}

int boolean_parse(const char *text, bool *value)
{
	text = skip_spaces(text);
	size_t length = strcspn(text, " \t\r\n");
	bool yes = among("yes y true on 1", text, length);

	if (*skip_spaces(text + length) || (!yes && !among("no n false off 0", text, length)))
		return -EINVAL;
	*value = yes;
	return 0;
}

char *duration_format(char buffer[static UNITS_TEXT_MAX], int64_t duration_ms)
{
	(void)text_copy(buffer, UNITS_TEXT_MAX, duration_ms > 0 ? "" : "0s");
	/* From days down: nobody thinks of 30d as 4w2d. */
	for (const struct unit *unit = &time_units[1]; duration_ms > 0; unit++) {
		if (duration_ms >= unit->factor)
			(void)text_append(buffer, UNITS_TEXT_MAX, "%" PRId64 "%.*s",
					  duration_ms / unit->factor,
					  (int)strcspn(unit->names, " "), unit->names);
		duration_ms %= unit->factor;
	}
	return buffer;
}

char *size_format(char buffer[static UNITS_TEXT_MAX], uint64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB" };
	double amount = (double)bytes;
	size_t unit = 0;

	for (; amount >= 1024 && unit + 1 < ARRAY_SIZE(names); unit++)
		amount /= 1024;
	(void)text_format(buffer, UNITS_TEXT_MAX, "%.*f %s", unit > 0, amount, names[unit]);
	return buffer;
}
