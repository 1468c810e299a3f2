#include "admin/nhc/arithmetic.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "admin/nhc/variables.h"

enum {
	MAX_DEPTH = 16
};

struct value {
	int64_t number;
	const char *per; /* "core" or "thread" if NUMBER counts those; otherwise NULL */
};

/* The sum so far, and the product that is still open, within one pair of parentheses. */
struct level {
	struct value sum;
	struct value product;
	char add;
	char multiply;
};

static const char *cpu_unit(const char *name)
{
	if (strcmp(name, "HW_CORES") == 0)
		return "core";
	return strcmp(name, "HW_THREADS") == 0 ? "thread" : NULL;
}

bool arithmetic_counts_cpus(const char *name)
{
	return cpu_unit(name);
}

static void refuse(struct nhc_line *line)
{
	line_refuse(line, "its arithmetic is more than whole numbers, or a multiple of HW_CORES");
}

/* An OPERATION of 0 gives RIGHT. */
static struct value apply(struct nhc_line *line, struct value left, char operation,
			  struct value right)
{
	struct value result = { .per = left.per ?: right.per };
	bool failed = false;

	if (!operation)
		return right;
	if (operation == '+')
		failed = left.per != right.per ||
			 __builtin_add_overflow(left.number, right.number, &result.number);
	else if (operation == '-')
		failed = left.per != right.per ||
			 __builtin_sub_overflow(left.number, right.number, &result.number);
	else if (operation == '*')
		failed = (left.per && right.per) ||
			 __builtin_mul_overflow(left.number, right.number, &result.number);
	else if (right.per || right.number <= 0 || (left.per && left.number % right.number))
		failed = true;
	else
		result.number = left.number / right.number;
	if (failed)
		refuse(line);
	return result;
}

static int64_t take_number(struct nhc_line *line, const char **text)
{
	char *end = NULL;
	int64_t number = strtoll(*text, &end, 0);

	if (end == *text)
		refuse(line);
	*text = end;
	return number;
}

static struct value take_operand(struct nhc_line *line, const char **text)
{
	bool in_braces = text_after(*text, "${");

	*text += in_braces ? 2 : **text == '$';
	size_t length = variable_name_length(*text);
	if (length == 0)
		return (struct value){ .number = take_number(line, text) };

	const char *name = TEXT("%.*s", (int)length, *text);
	const char *known = variable_get(line, name);
	*text += length + (in_braces && (*text)[length] == '}');
	if (!known && cpu_unit(name))
		return (struct value){ 1, cpu_unit(name) };
	if (!known) {
		line->lacks_variable = !line->refusal[0];
		line_refuse(line, "the file does not set %s", name);
		return (struct value){ 0 };
	}

	struct value value = { .number = take_number(line, &known) };
	if (*known)
		refuse(line);
	return value;
}

static char take_character(const char **text, const char *characters)
{
	*text += strspn(*text, " ");
	if (!**text || !strchr(characters, **text))
		return '\0';
	return *(*text)++;
}

void arithmetic_take(struct nhc_line *line, const char **text, char result[static TEXT_MAX])
{
	struct level levels[MAX_DEPTH] = { 0 };
	struct level *level = levels;
	struct value value = { 0 };

	for (bool needs_operand = true; !line->refusal[0];) {
		while (needs_operand && level < levels + MAX_DEPTH - 1 && take_character(text, "("))
			*++level = (struct level){ 0 };
		if (needs_operand)
			value = take_operand(line, text);

		needs_operand = true;
		level->product = apply(line, level->product, level->multiply, value);
		if ((level->multiply = take_character(text, "*/")))
			continue;
		value = level->sum = apply(line, level->sum, level->add, level->product);
		if ((level->add = take_character(text, "+-")))
			continue;
		if (level == levels)
			break;
		if (!take_character(text, ")"))
			refuse(line);
		level--;
		needs_operand = false;
	}
	line->counts_cpus |= value.per != NULL;
	(void)text_printed(result, "%" PRId64 "%s%s", value.number, value.per ? " per " : "",
			   value.per ?: "");
}
