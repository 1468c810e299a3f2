/*
 * The patterns that checks take: a glob for the whole text, or a POSIX extended regular expression
 * between slashes. A ! before either one negates it.
 */
#pragma once

#include "check/kind.h"

/* Each returns what is wrong, or NULL. */
const char *match_validate(char *pattern);
const char *match_validate_all(const struct config_list *patterns);

/* Whether TEXT is as PATTERN wants it. Any text is if PATTERN is NULL. */
bool match_text(const char *pattern, const char *text);

/* Lines that each end with a NUL. */
struct match_lines {
	char *text;
	size_t length;
};

enum match_blanks {
	MATCH_KEEP_BLANKS,
	MATCH_TRIM_BLANKS, /* those at either end of a line */
};

/*
 * Split the LENGTH bytes of TEXT, which a NUL follows, in place. A NUL ends a line too, as in
 * /proc/PID/cmdline, and so do CR and CRLF.
 */
struct match_lines match_split(char *text, size_t length, enum match_blanks blanks);

/* The first line that PATTERN matches, whether or not it is negated; or NULL. */
const char *match_find(const char *pattern, struct match_lines lines);

/* Fail PROBE unless each of PATTERNS matches a line, or no line if it is negated. */
void match_expect(struct probe *probe, const struct config_list *patterns,
		  struct match_lines lines);
