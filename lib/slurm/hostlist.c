#include "slurm/hostlist.h"

#include <errno.h>
#include <regex.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "sys/scope.h"

#define DIGITS "0123456789"

enum {
	MAX_NAME_BYTES = 255,
	MAX_DIGITS = 19, /* so that a number fits in 64 bits */
};

/* "08-11". Its numbers are padded with zeros to the width that the first one is written in. */
struct range {
	uint64_t first;
	uint64_t last;
	size_t width;
};

/*
 * The lengths of those beginnings of the name that the pattern so far can stand for. There may be
 * several, as "n[1-12]" stands for two beginnings of n123.
 */
struct matches {
	bool length[MAX_NAME_BYTES + 1];
};

/* Read "8", "8-" or "8-11" at *TEXT and move past it. Returns whether it is a range. */
static bool take_range(const char **text, struct range *range)
{
	char *end = NULL;

	range->width = strspn(*text, DIGITS);
	range->first = range->last = strtoull(*text, &end, 10);
	if (*end == '-' && strspn(++end, DIGITS) > 0)
		range->last = strtoull(end, &end, 10);
	*text = end;
	return range->width > 0 && range->first <= range->last;
}

/* Add to AFTER each place where a number of RANGE ends that starts at START in NAME. */
static void match_range(struct range range, const char *name, size_t start, struct matches *after)
{
	size_t digits = strspn(name + start, DIGITS);
	uint64_t number = 0;

	for (size_t width = 1; width <= digits && width <= MAX_DIGITS; width++) {
		number = number * 10 + (uint64_t)(name[start + width - 1] - '0');
		if (number >= range.first && number <= range.last &&
		    (width == range.width || (width > range.width && name[start] != '0')))
			after->length[start + width] = true;
	}
}

/* Match the character or the brackets at *PATTERN and move past them. Returns 0 or -EINVAL. */
static int match_next(const char **pattern, const char *name, struct matches *matches)
{
	const struct matches before = *matches;
	char character = *(*pattern)++;
	struct range range;

	*matches = (struct matches){ 0 };
	if (character == '*') {
		*matches = before;
		for (size_t i = 0; name[i]; i++)
			matches->length[i + 1] |= matches->length[i];
		return 0;
	}
	if (character != '[') {
		for (size_t i = 0; name[i]; i++)
			matches->length[i + 1] =
				before.length[i] && (character == '?' || name[i] == character);
		return character == ']' ? -EINVAL : 0;
	}
	do {
		if (!take_range(pattern, &range))
			return -EINVAL;
		for (size_t i = 0; name[i]; i++)
			if (before.length[i])
				match_range(range, name, i, matches);
		character = *(*pattern)++;
	} while (character == ',');
	return character == ']' ? 0 : -EINVAL;
}

/* Each matches the item at *PATTERN and moves past it. Returns 1, 0 or -EINVAL. */

static int match_glob(const char **pattern, const char *name)
{
	struct matches matches = { .length[0] = true };

	while (**pattern && **pattern != ',')
		if (match_next(pattern, name, &matches) < 0)
			return -EINVAL;
	return matches.length[strlen(name)];
}

static int match_regex(const char **pattern, const char *name)
{
	const char *start = *pattern + 1;
	const char *end = strchr(start, '/');
	if (!end || end == start || (end[1] && end[1] != ','))
		return -EINVAL;

	auto_free char *text = strndup(start, (size_t)(end - start));
	regex_t regex;
	if (!text || regcomp(&regex, text, REG_EXTENDED | REG_NOSUB) != 0)
		return -EINVAL;

	bool matches = regexec(&regex, name, 0, NULL, 0) == 0;
	regfree(&regex);
	*pattern = end + 1;
	return matches;
}

int hostlist_holds(const char *hostlist, const char *name)
{
	bool only_negations = true;
	bool included = false;
	bool excluded = false;

	if (!hostlist)
		return 1;
	if (strlen(name) > MAX_NAME_BYTES)
		name = "";
	for (const char *pattern = hostlist; *pattern; pattern += *pattern == ',') {
		if (*pattern == ',')
			continue;

		bool negated = *pattern == '!';
		pattern += negated;
		int rc = *pattern == '/' ? match_regex(&pattern, name) : match_glob(&pattern, name);
		if (rc < 0)
			return rc;
		only_negations &= negated;
		included |= rc && !negated;
		excluded |= rc && negated;
	}
	return *name && !excluded && (included || (only_negations && strchr(hostlist, '!')));
}

int64_t hostlist_place(const char *hostlist, const char *name)
{
	int64_t before = 0;
	struct range range;

	if (strlen(name) > MAX_NAME_BYTES)
		return -ENOENT;
	for (const char *item = hostlist; *item; item += *item == ',') {
		size_t length = strcspn(item, ",[");
		bool starts_alike = strncmp(item, name, length) == 0;

		item += length;
		if (*item != '[') {
			if (starts_alike && !name[length])
				return before;
			before++;
			continue;
		}
		do {
			struct matches matches = { 0 };

			item++;
			if (!take_range(&item, &range) || range.last - range.first > INT32_MAX)
				return -EINVAL;
			if (starts_alike)
				match_range(range, name, length, &matches);
			if (matches.length[strlen(name)])
				return before +
				       (int64_t)(strtoull(name + length, NULL, 10) - range.first);
			before += (int64_t)(range.last - range.first) + 1;
		} while (*item == ',');
		if (*item++ != ']' || (*item && *item != ','))
			return -EINVAL;
	}
	return -ENOENT;
}
