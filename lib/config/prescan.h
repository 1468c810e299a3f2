/*
 * libconfuse misreads some input without a word: it drops a bare *, expands ${NAME}, eats
 * backslashes, lets the last of two settings win, overlooks a missing brace and miscounts lines
 * after a comment. The pre-scan refuses what is ambiguous and rewrites the rest, line for line,
 * into the part of the language that libconfuse reads faithfully: no comments, names in lower
 * case, values in single quotes.
 */
#pragma once

#include "config/token.h"

enum statement_kind {
	STATEMENT_ASSIGN,
	STATEMENT_APPEND,
	STATEMENT_SECTION,
};

/* What libconfuse forgets about a setting or a section: its place, and = or +=. */
struct statement {
	enum statement_kind kind;
	char name[32];
	struct token title; /* its text is NULL if there is none */
	unsigned line;
	size_t children; /* a section's settings, which are the next statements */
};

struct prescan {
	char *text;
	struct statement *statements; /* in the file's order */
	size_t count;
};

/*
 * Scan SIZE bytes of TEXT, which a NUL follows. Returns 0, or -errno with ERROR filled.
 * The caller frees SCAN in either case.
 */
int prescan_run(struct prescan *scan, const char *text, size_t size, struct config_error *error);

void prescan_free(struct prescan *scan);
