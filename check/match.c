#include "check/match.h"

#include <argz.h>
#include <fnmatch.h>
#include <regex.h>
#include <string.h>

#include "sys/scope.h"

struct matcher {
	const char *glob; /* NULL for a regular expression */
	bool is_compiled;
	regex_t regex;
};

static void matcher_free(struct matcher *matcher)
{
	if (matcher->is_compiled)
		regfree(&matcher->regex);
}
#define auto_matcher __attribute__((cleanup(matcher_free)))

/* Fill the zeroed MATCHER with PATTERN, less its !. Returns false if that does not compile. */
static bool matcher_open(struct matcher *matcher, const char *pattern)
{
	pattern += *pattern == '!';

	size_t length = strlen(pattern);
	if (length < 2 || pattern[0] != '/' || pattern[length - 1] != '/') {
		matcher->glob = pattern;
		return true;
	}

	auto_free char *expression = strndup(pattern + 1, length - 2);
	matcher->is_compiled =
		expression && regcomp(&matcher->regex, expression, REG_EXTENDED | REG_NOSUB) == 0;
	return matcher->is_compiled;
}

static bool matcher_accepts(const struct matcher *matcher, const char *text)
{
	if (matcher->glob)
		return fnmatch(matcher->glob, text, FNM_EXTMATCH) == 0;
	return matcher->is_compiled && regexec(&matcher->regex, text, 0, NULL, 0) == 0;
}

const char *match_validate(char *pattern)
{
	auto_matcher struct matcher matcher = { 0 };

	if (!pattern[*pattern == '!'])
		return "a pattern is empty";
	if (!matcher_open(&matcher, pattern))
		return "what stands between slashes is not a POSIX extended regular expression";
	return NULL;
}

const char *match_validate_all(const struct config_list *patterns)
{
	const char *error = NULL;

	for (size_t i = 0; !error && i < patterns->count; i++)
		error = match_validate(patterns->items[i]);
	return error;
}

bool match_text(const char *pattern, const char *text)
{
	auto_matcher struct matcher matcher = { 0 };

	return !pattern || (matcher_open(&matcher, pattern) &&
			    matcher_accepts(&matcher, text) != (*pattern == '!'));
}

struct match_lines match_split(char *text, size_t length, enum match_blanks blanks)
{
	struct match_lines lines = { text, 0 };

	for (char *line = text; line < text + length;) {
		char *end = line + strcspn(line, "\r\n");
		char *next = end + (text_after(end, "\r\n") ? 2 : 1);

		*end = '\0';
		if (blanks == MATCH_TRIM_BLANKS)
			line = text_trim(line);

		size_t size = strlen(line) + 1;
		memmove(text + lines.length, line, size);
		lines.length += size;
		line = next;
	}
	return lines;
}

const char *match_find(const char *pattern, struct match_lines lines)
{
	auto_matcher struct matcher matcher = { 0 };

	(void)matcher_open(&matcher, pattern);
	for (const char *line = NULL; (line = argz_next(lines.text, lines.length, line));)
		if (matcher_accepts(&matcher, line))
			return line;
	return NULL;
}

void match_expect(struct probe *probe, const struct config_list *patterns, struct match_lines lines)
{
	for (size_t i = 0; i < patterns->count; i++) {
		const char *pattern = patterns->items[i];
		const char *line = match_find(pattern, lines);

		if (*pattern == '!' && line)
			probe_fail(probe, "expected no line that matches '%s', found: %s",
				   pattern + 1, ESCAPED(line));
		else if (*pattern != '!' && !line)
			probe_fail(probe, "expected a line that matches '%s', found none", pattern);
	}
}
