#include "admin/nhc/section.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "admin/nhc/variables.h"
#include "config/schema.h"

enum {
	NHC_TIMEOUT_S = 30,
	NODES_MAX = 2 * CONFIG_MAX_VALUE_BYTES,
	IDENTITY_MAX = 4 * CONFIG_MAX_VALUE_BYTES,
};

/* The value of the key nodes, which is "" for every node. It lies in BUFFER. */
static const char *nodes_of(char buffer[static NODES_MAX], const struct nhc_hosts *hosts)
{
	(void)text_format(buffer, NODES_MAX, "%s%s", hosts->included, hosts->excluded);
	return buffer + (*buffer == ',');
}
#define NODES_OF(hosts) nodes_of((char[NODES_MAX]){ 0 }, (hosts))

/* What two sections must not share unless they have names. Returns IDENTITY. */
static char *identity_of(char identity[static IDENTITY_MAX], const struct nhc_line *line,
			 const char *kind, const char *title)
{
	char plain[CONFIG_MAX_VALUE_BYTES + 1] = "";

	/* /tmp/ is /tmp. */
	if (title && text_copy(plain, sizeof(plain), title) == 0)
		(void)config_section_find(kind)->validate_title(plain);
	(void)text_format(identity, IDENTITY_MAX, "%s\n%s\n%s", kind, plain,
			  NODES_OF(&line->hosts));
	return identity;
}
#define IDENTITY_OF(...) identity_of((char[IDENTITY_MAX]){ 0 }, __VA_ARGS__)

bool section_exists(const struct nhc_line *line, const char *kind, const char *title)
{
	const struct strings *sections = &line->file->sections;

	return text_index((const char *const *)sections->items, sections->count,
			  IDENTITY_OF(line, kind, title)) >= 0;
}

void section_open(struct nhc_line *line, const char *kind, const char *title)
{
	section_close(line);
	line->in_section = true;
	(void)fprintf(line->out, "%s ", kind);
	if (title)
		config_print_quoted(line->out, title);
	(void)fputs(title ? " {" : "{", line->out);

	if (section_exists(line, kind, title))
		section_set(line, "name", "'line %u'", line->number);
	section_set_text(line, "nodes", NODES_OF(&line->hosts));
	if (line->file->sections.count == CONFIG_MAX_CHECKS)
		line_refuse(line, "there can be at most %d checks", CONFIG_MAX_CHECKS);
	else
		line_need(line, strings_add(&line->file->sections, IDENTITY_OF(line, kind, title)));
}

void section_close(struct nhc_line *line)
{
	if (!line->in_section)
		return;

	/* NHC drains a node at the first failure, unless it is told never to. */
	const char *drains = variable_get(line, "MARK_OFFLINE") ?: "1";
	if (line->only_warns || strcmp(drains, "1") != 0)
		section_set(line, "on_failure", "warn");
	else
		section_set(line, "failures", "1");
	(void)fputs("}\n", line->out);
	line->in_section = false;
}

void section_set(struct nhc_line *line, const char *key, const char *format, ...)
{
	va_list arguments;

	(void)fprintf(line->out, " %s = ", key);
	va_start(arguments, format);
	(void)vfprintf(line->out, format, arguments);
	va_end(arguments);
	(void)fputc(' ', line->out);
}

void section_set_number(struct nhc_line *line, const char *key, uint64_t number)
{
	section_set(line, key, "%" PRIu64, number);
}

void section_set_kib(struct nhc_line *line, const char *key, uint64_t kib)
{
	const char *unit = "KMGT";

	for (; kib > 0 && kib % 1024 == 0 && unit[1]; unit++)
		kib /= 1024;
	section_set(line, key, "%" PRIu64 "%c", kib, *unit);
}

void section_set_whole_timeout(struct nhc_line *line)
{
	uint64_t seconds = line_number(line, variable_get(line, "TIMEOUT") ?: "0");

	section_set(line, "timeout", "%" PRIu64 "s", seconds ?: NHC_TIMEOUT_S);
}

void section_set_text(struct nhc_line *line, const char *key, const char *text)
{
	if (!text || !*text)
		return;
	(void)fprintf(line->out, " %s = ", key);
	config_print_quoted(line->out, text);
	(void)fputc(' ', line->out);
}

void section_set_list(struct nhc_line *line, const char *key, char *const items[], size_t count)
{
	if (count == 0)
		return;
	(void)fprintf(line->out, " %s = {", key);
	for (size_t i = 0; i < count; i++) {
		config_print_quoted(line->out, items[i]);
		(void)fputs(i + 1 < count ? ", " : "} ", line->out);
	}
}
