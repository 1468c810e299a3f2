#include "admin/output.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "sys/log.h"

#define ERASE_LINE "\r\033[K"

static bool is_terminal(int fd)
{
	const char *term = getenv("TERM");

	return !(term && strcmp(term, "dumb") == 0) && isatty(fd);
}

static bool wants_colour(void)
{
	const char *no_color = getenv("NO_COLOR");

	return !(no_color && *no_color) && is_terminal(STDOUT_FILENO);
}

void output_text(enum colour colour, const char *text)
{
	static const char *const codes[] = {
		[COLOUR_BOLD] = "1",
		[COLOUR_GOOD] = "32",
		[COLOUR_WARNING] = "33",
		[COLOUR_BAD] = "1;31",
	};
	bool paints = colour != COLOUR_NONE && wants_colour();

	if (paints)
		printf("\033[%sm", codes[colour]);
	for (; *text; text++)
		(void)putchar_unlocked(*text < ' ' || *text > '~' ? '?' : *text);
	if (paints)
		printf("\033[0m");
}

int output_json(json_t *document)
{
	if (!document) {
		log_error("cannot build the JSON output: %s", strerror(ENOMEM));
		return -ENOMEM;
	}
	/* A failed write is noticed when the command ends. */
	(void)json_dumpf(document, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
	(void)putchar('\n');
	json_decref(document);
	return 0;
}

void output_progress(const char *format, ...)
{
	char line[80];
	va_list arguments;

	if (!is_terminal(STDERR_FILENO))
		return;
	va_start(arguments, format);
	(void)vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	(void)fprintf(stderr, ERASE_LINE "%s", line);
}

void output_progress_clear(void)
{
	if (is_terminal(STDERR_FILENO))
		(void)fputs(ERASE_LINE, stderr);
}
