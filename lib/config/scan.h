/*
 * The scan of a file that comes before libconfuse, which silently misreads some input. It drops a
 * bare *, expands ${NAME}, removes backslashes, lets the last of two settings win, accepts a
 * missing brace and miscounts lines after a comment. The scan refuses what is ambiguous and
 * rewrites the rest, line for line, into a form that libconfuse reads correctly: no comments, names
 * in lower case, and values in single quotes.
 */
#pragma once

#include "config/config.h"

enum statement_kind {
	STATEMENT_ASSIGN,
	STATEMENT_APPEND,
	STATEMENT_SECTION,
};

/* What libconfuse does not keep of a setting or a section: its order, its line, and = or +=. */
struct statement {
	enum statement_kind kind;
	char name[32];
	bool has_title;
	unsigned line;
	unsigned occurrence; /* how many sections of the same name come before this one */
	size_t children;     /* how many of the next statements are this section's settings */
	unsigned *
		value_lines; /* the line of each value of a setting, those of a later += included */
	size_t value_count;
};

struct config_scan {
	char *text;		      /* rewritten for libconfuse */
	struct statement *statements; /* in the file's order */
	size_t count;
};

/* The setting `nodes = HOSTS` with which a file may start. It is none of the scan's statements. */
struct config_file_nodes {
	unsigned line; /* 0 if the file has none */
	char hosts[CONFIG_MAX_VALUE_BYTES + 1];
};

/*
 * Read that from the SIZE bytes of TEXT, which a NUL follows, and make sure that they are text.
 * Returns 0, or -EINVAL with ERROR filled.
 */
int config_scan_nodes(struct config_file_nodes *nodes, const char *text, size_t size,
		      struct config_error *error);

/* The title of a section, or NULL, given the one that libconfuse has for every section. */
const char *config_scan_title(const char *numbered_title);

/*
 * Scan TEXT, which config_scan_nodes() has accepted. Returns 0, or -errno with ERROR filled.
 * The caller frees SCAN in either case.
 */
int config_scan(struct config_scan *scan, const char *text, struct config_error *error);

void config_scan_free(struct config_scan *scan);
