#include "evict/classad.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "sys/file.h"
#include "sys/text.h"
#include "sys/units.h"

enum {
	AD_MAX_BYTES = 4 << 20,
	NUMBER_TEXT_MAX = 128,
};

struct span {
	const char *start;
	size_t length;
};

char *classad_load(const char *variable)
{
	const char *path = getenv(variable);
	char *ad = NULL;

	return path && file_load(AT_FDCWD, path, AD_MAX_BYTES, &ad) >= 0 ? ad : NULL;
}

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t");
}

/* Where the value starts if LINE sets NAME, or NULL. */
static const char *value_on(const char *line, const char *name)
{
	line = skip_blanks(line);
	if (strncasecmp(line, name, strlen(name)) != 0)
		return NULL;
	line = skip_blanks(line + strlen(name));
	return *line == '=' ? skip_blanks(line + 1) : NULL;
}

static struct span find(const char *ad, const char *name)
{
	struct span value = { 0 };

	while (ad && *ad) {
		const char *start = value_on(ad, name);
		const char *end = strchrnul(ad, '\n');
		if (start)
			value = (struct span){ start, (size_t)(end - start) };
		ad = *end ? end + 1 : end;
	}
	while (value.length > 0 && isspace((unsigned char)value.start[value.length - 1]))
		value.length--;
	return value;
}

int classad_expression(const char *ad, const char *name, char *buffer, size_t size)
{
	struct span value = find(ad, name);

	buffer[0] = '\0';
	if (!value.start)
		return -ENOENT;
	return text_format(buffer, size, "%.*s", (int)value.length, value.start);
}

int classad_string(const char *ad, const char *name, char *buffer, size_t size)
{
	struct span value = find(ad, name);
	size_t length = 0;

	buffer[0] = '\0';
	if (!value.start)
		return -ENOENT;
	if (value.length < 2 || value.start[0] != '"' || value.start[value.length - 1] != '"')
		return -EINVAL;

	const char *end = value.start + value.length - 1;
	for (const char *at = value.start + 1; at < end; at++) {
		if (*at == '"')
			return -EINVAL;
		/* In this old syntax a backslash escapes a quote and nothing else. */
		if (at[0] == '\\' && at[1] == '"' && at + 1 < end)
			at++;
		if (length + 1 >= size)
			return -ENAMETOOLONG;
		buffer[length++] = *at;
		buffer[length] = '\0';
	}
	return 0;
}

int classad_number(const char *ad, const char *name, int64_t *number)
{
	char text[NUMBER_TEXT_MAX];
	int64_t product = 1;
	int rc = classad_expression(ad, name, text, sizeof(text));
	if (rc < 0)
		return rc;

	/* Brackets change nothing in a product. */
	for (char *at = text; (at = strpbrk(at, "()"));)
		*at = ' ';
	for (char *rest = text; rest;) {
		int64_t factor;
		if (number_parse(strsep(&rest, "*"), 0, INT64_MAX, &factor) < 0 ||
		    __builtin_mul_overflow(product, factor, &product))
			return -EINVAL;
	}
	*number = product;
	return 0;
}
