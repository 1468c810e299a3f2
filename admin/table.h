/*
 * Aligned tables on standard output:
 *
 *	struct table table = { .columns = { { "JOB", TABLE_RIGHT }, { "USER", TABLE_LEFT } } };
 *	table_cell(&table, COLOUR_NONE, "%u", job_id);
 *	table_cell(&table, COLOUR_NONE, "%s", ESCAPED(user));
 *	rc = table_print(&table);
 */
#pragma once

#include <stdbool.h>

#include "admin/output.h"

enum {
	TABLE_MAX_COLUMNS = 10
};

enum table_alignment {
	TABLE_LEFT,
	TABLE_RIGHT,
};

struct table_column {
	const char *heading;
	enum table_alignment alignment;
};

struct table {
	struct table_column columns[TABLE_MAX_COLUMNS];
	int widths[TABLE_MAX_COLUMNS];
	struct table_cell *cells;
	size_t count;
	bool headed; /* the headings have been printed */
	bool short_of_memory;
};

/* Add the next cell. Rows fill from left to right. */
void table_cell(struct table *table, enum colour colour, const char *format, ...) printf_like(3);

/*
 * Print and release the rows so far, under the headings the first time; without rows, nothing.
 * A long table can be printed in parts. Returns 0, or -ENOMEM after saying so.
 */
int table_print(struct table *table);
