/* Standard output: colour on a terminal, JSON, and a line of progress. */
#pragma once

#include <jansson.h>

#include "sys/text.h"

enum colour {
	COLOUR_NONE,
	COLOUR_BOLD,
	COLOUR_GOOD,
	COLOUR_WARNING,
	COLOUR_BAD,
};

/*
 * Print TEXT with '?' for any byte that is not printable ASCII; names that users chose still go
 * through ESCAPED(). COLOUR shows only on a terminal, and not with NO_COLOR set or TERM=dumb.
 */
void output_text(enum colour colour, const char *text);

/* Print DOCUMENT and release it. Returns 0, or -ENOMEM after saying so if it is NULL. */
int output_json(json_t *document);

/* Overwrite one line on standard error, if that is a terminal. Clear it before other output. */
void output_progress(const char *format, ...) printf_like(1);
void output_progress_clear(void);
