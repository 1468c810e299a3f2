#include "admin/nhc/hosts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-."
#define DOMAIN_NOTE "Slurm's node names seldom have a domain, so the hosts match without it too"

enum {
	TERMS_MAX = CONFIG_MAX_VALUE_BYTES
};

static void append(struct nhc_line *line, char terms[static TERMS_MAX], const char *text,
		   size_t length)
{
	if (text_append(terms, TERMS_MAX, "%.*s", (int)length, text) < 0)
		line_refuse(line, "its hosts take more than %d bytes", TERMS_MAX);
}
#define APPEND(line, terms, text) append((line), (terms), (text), strlen(text))

/* Of the term at the start of TEXT. A regular expression is never followed by another term. */
static size_t term_length(const char *text)
{
	size_t length = 0;

	if (*text == '/')
		return strlen(text);
	for (bool in_brackets = false; text[length] && (in_brackets || text[length] != ',');
	     length++)
		in_brackets = text[length] == '[' || (in_brackets && text[length] != ']');
	return length;
}

static void append_negated(struct nhc_line *line, char terms[static TERMS_MAX],
			   const char *included)
{
	for (size_t length = 0; *included == ','; included += length) {
		length = term_length(++included);
		APPEND(line, terms, ",!");
		append(line, terms, included, length);
	}
}

void hosts_exclude(struct nhc_line *line, const char *included)
{
	append_negated(line, line->hosts.excluded, included);
}

static bool has_terms(const char *terms, const char *part)
{
	size_t length = strlen(part);

	for (const char *at = terms; length > 0 && (at = strstr(at, part)); at++)
		if (!at[length] || at[length] == ',')
			return true;
	return length == 0;
}

bool hosts_lack(const struct nhc_hosts *hosts, const char *included)
{
	struct nhc_line negated = { 0 };

	hosts_exclude(&negated, included);
	return *included && has_terms(hosts->excluded, negated.hosts.excluded);
}

bool hosts_cover(const struct nhc_hosts *all, const struct nhc_hosts *some)
{
	return (!*all->included || strcmp(all->included, some->included) == 0) &&
	       has_terms(some->excluded, all->excluded);
}

/* Whether the LENGTH bytes of GLOB, the part before its first dot, tell hosts apart. */
static bool names_hosts(struct nhc_line *line, const char *glob, size_t length)
{
	if (!glob[length])
		return false;
	if (strspn(glob, "*") >= length)
		line_refuse(line,
			    "only a domain picks its hosts, and Slurm's names seldom have one");
	line_note(line, DOMAIN_NOTE);
	return true;
}

/* NHC compares the full host name, and tidynode the node's name in Slurm. */
static void add_term(struct nhc_line *line, char terms[static TERMS_MAX], const char *term)
{
	size_t short_length = strcspn(term, ".");

	APPEND(line, terms, ",");
	APPEND(line, terms, term);
	if (names_hosts(line, term, short_length)) {
		APPEND(line, terms, ",");
		append(line, terms, term, short_length);
	}
}

/* NHC pads both ends of a range to the width of the wider one, and takes them in either order. */
static size_t append_span(struct nhc_line *line, char term[static TERMS_MAX], const char *text)
{
	size_t first_width = strspn(text, DIGITS);
	size_t last_width = text[first_width] == '-' ? strspn(text + first_width + 1, DIGITS) : 0;
	if (first_width == 0 || last_width == 0) {
		append(line, term, text, MAX(first_width, 1));
		return MAX(first_width, 1);
	}

	unsigned long first = strtoul(text, NULL, 10);
	unsigned long last = strtoul(text + first_width + 1, NULL, 10);
	int width = (int)MAX(first_width, last_width);
	const char *span = TEXT("%0*lu-%0*lu", width, MIN(first, last), width, MAX(first, last));

	if (first_width < last_width)
		line_note(line, "NHC reads [%lu-%lu] as [%s], and so does this", first, last, span);
	APPEND(line, term, span);
	return first_width + 1 + last_width;
}

static void add_range(struct nhc_line *line, char terms[static TERMS_MAX], const char *range)
{
	if (strspn(range, NAME_CHARACTERS "[],") != strlen(range) - 1) {
		line_refuse(line, "its hosts are not a range such as {n[01-16],m1}");
		return;
	}
	while (*range != '}') {
		char term[TERMS_MAX] = "";
		bool in_brackets = false;

		while (*range != '}' && (in_brackets || *range != ',')) {
			in_brackets = *range == '[' || (in_brackets && *range != ']');
			if (in_brackets)
				range += append_span(line, term, range);
			else
				append(line, term, range++, 1);
		}
		add_term(line, terms, term);
		range += *range == ',';
	}
}

/* The LENGTH bytes of GLOB as a regular expression, in which a wildcard stands for ANY. */
static void append_glob(struct nhc_line *line, char terms[static TERMS_MAX], const char *glob,
			size_t length, const char *any)
{
	for (const char *at = glob; at < glob + length; at++) {
		if (*at == '*' || *at == '?')
			APPEND(line, terms, TEXT("%s%s", any, *at == '*' ? "*" : ""));
		else if (*at == '.')
			APPEND(line, terms, "[.]");
		else if (*at == '!' && at > glob && at[-1] == '[')
			APPEND(line, terms, "^");
		else
			append(line, terms, at, 1);
	}
}

/* In the key nodes, brackets hold only numbers, and a * would match any other domain too. */
static void add_glob_as_regex(struct nhc_line *line, char terms[static TERMS_MAX], const char *glob)
{
	size_t short_length = strcspn(glob, ".");

	APPEND(line, terms, ",/^");
	append_glob(line, terms, glob, strlen(glob), ".");
	if (names_hosts(line, glob, short_length)) {
		APPEND(line, terms, "$|^");
		append_glob(line, terms, glob, short_length, "[^.]");
	}
	APPEND(line, terms, "$/");
}

static void add_pattern(struct nhc_line *line, char terms[static TERMS_MAX], const char *pattern)
{
	size_t length = strlen(pattern);

	if (length > 2 && pattern[0] == '/' && pattern[length - 1] == '/') {
		APPEND(line, terms, ",");
		APPEND(line, terms, pattern);
	} else if (length > 2 && pattern[0] == '{' && pattern[length - 1] == '}') {
		add_range(line, terms, pattern + 1);
	} else if (length == 0 || strspn(pattern, NAME_CHARACTERS "*?[]!^:") < length) {
		line_refuse(line, "its hosts are not a plain glob, a /regex/ or a {range}");
	} else if (strchr(pattern, '[') || (strchr(pattern, '*') && strchr(pattern, '.'))) {
		add_glob_as_regex(line, terms, pattern);
	} else {
		add_term(line, terms, pattern);
	}
}

void hosts_translate(struct nhc_line *line, const char *pattern)
{
	char terms[TERMS_MAX] = "";

	if (*pattern == '!') {
		add_pattern(line, terms, pattern + 1);
		hosts_exclude(line, terms);
	} else if (strcmp(pattern, "*") != 0) {
		add_pattern(line, line->hosts.included, pattern);
	}
}
