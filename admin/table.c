#include "admin/table.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "sys/array.h"
#include "sys/log.h"

enum {
	GAP = 2
};

struct table_cell {
	char *text;
	enum colour colour;
};

static size_t count_columns(const struct table *table)
{
	size_t count = 1;

	while (count < TABLE_MAX_COLUMNS && table->columns[count].heading)
		count++;
	return count;
}

static void widen(int *width, const char *text)
{
	if ((int)strlen(text) > *width)
		*width = (int)strlen(text);
}

void table_cell(struct table *table, enum colour colour, const char *format, ...)
{
	size_t column = table->count % count_columns(table);
	char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);

	struct table_cell *cell = text ? array_push(table->cells, table->count) : NULL;
	if (!cell) {
		free(text);
		table->short_of_memory = true;
		return;
	}
	*cell = (struct table_cell){ text, colour };
	widen(&table->widths[column], table->columns[column].heading);
	widen(&table->widths[column], text);
}

/* Padding is put off until text follows it, so that no line ends in blanks. */
static void print_row(const struct table *table, const struct table_cell *cells, size_t count)
{
	int padding = 0;

	for (size_t i = 0; i < count; i++) {
		const struct table_column *column = &table->columns[i];
		const char *text = cells ? cells[i].text : column->heading;
		int spare = table->widths[i] - (int)strlen(text);

		padding += column->alignment == TABLE_RIGHT ? spare : 0;
		for (; *text && padding > 0; padding--)
			(void)putchar_unlocked(' ');
		output_text(cells ? cells[i].colour : COLOUR_BOLD, text);
		padding += GAP + (column->alignment == TABLE_LEFT ? spare : 0);
	}
	(void)putchar_unlocked('\n');
}

static void print_rows(struct table *table)
{
	size_t columns = count_columns(table);

	for (size_t first = 0; first + columns <= table->count; first += columns) {
		if (!table->headed)
			print_row(table, NULL, columns);
		table->headed = true;
		print_row(table, &table->cells[first], columns);
	}
}

int table_print(struct table *table)
{
	if (table->short_of_memory)
		log_error("cannot build the table: %s", strerror(ENOMEM));
	else
		print_rows(table);

	for (size_t i = 0; i < table->count; i++)
		free(table->cells[i].text);
	free(table->cells);
	table->cells = NULL;
	table->count = 0;
	return table->short_of_memory ? -ENOMEM : 0;
}
