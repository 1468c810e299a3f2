#include "config/internal.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct config_block {
	struct config_block *next;
	max_align_t data[];
};

struct config_assignment {
	struct config_assignment *next;
	const void *value;
	struct config_origin origin;
};

void *config_alloc(struct config *config, size_t size)
{
	struct config_block *block = calloc(1, sizeof(*block) + size);
	if (!block)
		return NULL;

	block->next = config->blocks;
	config->blocks = block;
	return block->data;
}

char *config_strdup(struct config *config, const char *text)
{
	size_t size = strlen(text) + 1;
	char *copy = config_alloc(config, size);

	return copy ? memcpy(copy, text, size) : NULL;
}

int config_list_clear(struct config *config, struct config_list *list)
{
	*list = (struct config_list){ .items = config_alloc(config, sizeof(char *)) };
	return list->items ? 0 : -ENOMEM;
}

int config_list_add(struct config *config, struct config_list *list, char *text)
{
	/* The number of slots, the one for the final NULL included, is always a power of two. */
	size_t used = list->count + 1;

	if ((used & (used - 1)) == 0) {
		char **items = config_alloc(config, 2 * used * sizeof(char *));
		if (!items)
			return -ENOMEM;
		for (size_t i = 0; i < list->count; i++)
			items[i] = list->items[i];
		list->items = items;
	}
	list->items[list->count++] = text;
	return 0;
}

int config_note_origin(struct config *config, const void *value, struct config_origin origin)
{
	struct config_assignment *assignment = config_alloc(config, sizeof(*assignment));
	if (!assignment)
		return -ENOMEM;

	*assignment = (struct config_assignment){ config->assignments, value, origin };
	config->assignments = assignment;
	return 0;
}

struct config_origin config_origin_of(const struct config *config, const void *value)
{
	const struct config_assignment *assignment = config->assignments;

	while (assignment && assignment->value != value)
		assignment = assignment->next;
	return assignment ? assignment->origin : (struct config_origin){ 0 };
}

void config_free(struct config *config)
{
	while (config && config->blocks) {
		struct config_block *block = config->blocks;

		config->blocks = block->next;
		free(block);
	}
	free(config);
}

/* A message quotes the file, which may hold anything. */
static void make_printable(char *text)
{
	for (; *text; text++)
		if (*text < ' ' || *text > '~')
			*text = '?';
}

void config_error_set_file(struct config_error *error, const char *file)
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

int config_fail_repeated(struct config_error *error, unsigned line, const char *name,
			 unsigned first_line)
{
	return config_fail(error, line,
			   "%s is already given on line %u; only a later file may override it",
			   name, first_line);
}
