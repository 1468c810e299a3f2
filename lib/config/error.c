#include "config/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A message quotes the file, which may hold anything. */
static void make_printable(char *text)
{
	for (; *text; text++)
		if (*text < ' ' || *text > '~')
			*text = '?';
}

void config_error_enter(struct config_error *error, const char *file)
{
	(void)text_copy(error->file, sizeof(error->file), file);
	make_printable(error->file);
}

int config_fail(struct config_error *error, unsigned line, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(error->cause, sizeof(error->cause), format, arguments);
	va_end(arguments);
	make_printable(error->cause);

	error->line = line;
	(void)text_copy(error->text, sizeof(error->text), error->file);
	if (line > 0)
		(void)text_append(error->text, sizeof(error->text), ":%u", line);
	(void)text_append(error->text, sizeof(error->text), ": %s", error->cause);
	return -EINVAL;
}

int config_fail_errno(struct config_error *error, int rc)
{
	(void)config_fail(error, 0, "%s", strerror(-rc));
	return rc;
}
