#include "admin/nhc/line.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* An exbibyte in KiB. Sums and percentages of such amounts cannot overflow. */
#define MAX_AMOUNT (UINT64_C(1) << 50)

void line_refuse(struct nhc_line *line, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!line->refusal[0])
		(void)vsnprintf(line->refusal, sizeof(line->refusal), format, arguments);
	va_end(arguments);
}

void line_note(struct nhc_line *line, const char *format, ...)
{
	char note[TEXT_MAX];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(note, sizeof(note), format, arguments);
	va_end(arguments);
	if (!strstr(line->note, note))
		(void)text_append(line->note, sizeof(line->note), "%s%s", *line->note ? "; " : "",
				  note);
}

void line_need(struct nhc_line *line, int rc)
{
	if (rc < 0)
		line_refuse(line, "%s", strerror(-rc));
}

const char *line_word(const struct nhc_line *line, size_t index)
{
	return index < line->words.count && line->words.items[index] ? line->words.items[index]
								     : "";
}

int line_option(struct nhc_line *line, const char *letters)
{
	int letter = getopt((int)line->words.count - 1, line->words.items, TEXT("+:%s", letters));

	if (letter == ':')
		line_refuse(line, "-%c needs a value", optopt);
	else if (letter == '?')
		line_refuse(line, "%s has no option -%c", line_word(line, 0), optopt);
	return letter == -1 || line->refusal[0] ? 0 : letter;
}

struct config_list line_operands(struct nhc_line *line, const char *what)
{
	size_t first = optind > 0 ? (size_t)optind : 1;
	size_t end = line->words.count - 1;

	if (first >= end && what)
		line_refuse(line, "it names no %s", what);
	if (first >= end || line->refusal[0])
		first = end;
	return (struct config_list){ line->words.items + first, end - first };
}

void line_refuse_option(struct nhc_line *line, int letter)
{
	line_refuse(line, "no check has the like of %s -%c", line_word(line, 0), letter);
}

/* The digits at the start of TEXT, times STEP for each place that their unit has in UNITS. */
static bool take_amount(const char **text, const char *units, uint64_t step, uint64_t *amount)
{
	char *end = NULL;

	if (!isdigit((unsigned char)**text))
		return false;
	*amount = strtoull(*text, &end, 10);

	const char *unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;
	for (const char *place = units; unit && place < unit && *amount <= MAX_AMOUNT; place++)
		*amount *= step;
	*text = end + (unit != NULL);
	return *amount <= MAX_AMOUNT;
}

static uint64_t refuse_amount(struct nhc_line *line, const char *text, const char *expected)
{
	if (*text)
		line_refuse(line, "'%s' is not %s", text, expected);
	else
		line_refuse(line, "it lacks %s", expected);
	return 0;
}

uint64_t line_number(struct nhc_line *line, const char *text)
{
	const char *rest = text;
	uint64_t number = 0;

	if (take_amount(&rest, "", 1, &number) && !*rest)
		return number;
	return refuse_amount(line, text, "a whole number");
}

uint64_t line_percent(struct nhc_line *line, const char *text)
{
	const char *rest = text;
	uint64_t percent = 0;

	if (take_amount(&rest, "", 1, &percent) && strcmp(rest, "%") == 0 && percent <= 100)
		return percent;
	return refuse_amount(line, text, "a whole percentage");
}

uint64_t line_kib(struct nhc_line *line, const char *text)
{
	const char *rest = text;
	uint64_t kib = 0;

	if (take_amount(&rest, "kmgtpe", 1024, &kib) && (!*rest || strcasecmp(rest, "b") == 0))
		return kib;
	return refuse_amount(line, text, "a size such as 512m or 8GB");
}

uint64_t line_count(struct nhc_line *line, const char *text)
{
	const char *rest = text;
	uint64_t count = 0;

	/* k is the second place here, since a bare count is in ones. */
	if (take_amount(&rest, "1kmgtpe", 1000, &count) && !*rest)
		return count;
	return refuse_amount(line, text, "a count such as 500 or 10k");
}

const char *line_pattern(struct nhc_line *line, const char *text)
{
	const char *plain = text + (*text == '!');

	if (*plain == '{' && plain[strlen(plain) - 1] == '}')
		line_refuse(line, "the range %s works only for hosts", plain);
	return text;
}
