#include "admin/nhc/import.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "admin/nhc/hosts.h"
#include "admin/nhc/translate.h"
#include "admin/nhc/variables.h"
#include "sys/scope.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct importer {
	struct nhc_import *import;
	struct nhc_file file;
	FILE *out;
	const char *next; /* in the nhc.conf */
	unsigned number;  /* of the last line that was read */
	int error;
};

static size_t newline_at(const char *text)
{
	return text_after(text, "\r\n") ? 2 : *text == '\r' || *text == '\n';
}

/*
 * Copy the next line to PLAIN as NHC reads it: a backslash is dropped in favour of what follows it,
 * even between quotes, and joins the next line to its own. Each run of blanks becomes one space.
 */
static void read_line(struct importer *importer, char *plain)
{
	const char *next = importer->next;
	char *end = plain;

	for (importer->number++; *next && !newline_at(next);) {
		if (*next == '\\' && newline_at(++next)) {
			next += newline_at(next);
			importer->number++;
		} else if (isblank((unsigned char)*next)) {
			if (end > plain && end[-1] != ' ')
				*end++ = ' ';
			next++;
		} else if (*next) {
			*end++ = *next++;
		}
	}
	*end = '\0';
	importer->next = next + newline_at(next);
}

/* Print the LENGTH bytes of TEXT as UTF-8 in which nothing can end the comment. */
static void print_comment(FILE *out, const char *prefix, const char *text, size_t length)
{
	json_auto_t *utf8 = json_stringn(text, length);

	(void)fputs(prefix, out);
	for (const char *end = text + length; text < end;) {
		size_t newline = newline_at(text);
		unsigned char byte = (unsigned char)*text;

		if (!newline)
			(void)fputc(isprint(byte) || byte == '\t' || (utf8 && !isascii(byte)) ? byte
											      : '?',
				    out);
		text += newline ?: 1;
		if (newline && text < end)
			(void)fputs("\n# ", out);
	}
	(void)fputc('\n', out);
}

static void remark(struct importer *importer, json_t *list, const struct nhc_line *line,
		   const char *reason)
{
	const char *label = list == importer->import->notes ? "# Note: " : "# NOT TRANSLATED: ";
	char printable[TEXT_MAX];

	(void)text_copy(printable, sizeof(printable), reason);
	for (char *at = printable; *at; at++)
		*at = isprint((unsigned char)*at) ? *at : '?';
	print_comment(importer->out, label, printable, strlen(printable));
	if (json_array_append_new(list, json_pack("{si ss ss}", "line", (int)line->number, "text",
						  ESCAPED(line->command), "reason", printable)) < 0)
		importer->error = -ENOMEM;
}

/* The loader judges the values, so that its rules are written only once. */
static void validate(struct nhc_line *line, const char *sections)
{
	auto_config struct config *config = NULL;
	struct config_error error;

	if (*sections && config_from_text("", sections, &config, &error) < 0)
		line_refuse(line, "%s", error.cause);
}

/* Returns the sections, which the caller frees, or NULL if LINE is refused. */
static char *make_sections(struct nhc_line *line)
{
	struct strings *known = &line->file->sections;
	size_t known_count = known->count;
	auto_free char *sections = NULL;
	size_t length = 0;

	line->out = open_memstream(&sections, &length);
	if (line->out)
		translate_line(line);
	/* This ends the text before what a refused attempt has left. */
	if (!line->out || fputc('\0', line->out) < 0 || fclose(line->out) < 0 || !sections)
		line_need(line, -ENOMEM);
	else if (!line->refusal[0])
		validate(line, sections);

	while (line->refusal[0] && known->count > known_count)
		free(known->items[--known->count]);
	return line->refusal[0] ? NULL : take_pointer(sections);
}

/* SOURCE is where the line starts in the file. */
static void import_check(struct importer *importer, unsigned number, char *plain,
			 const char *source)
{
	struct nhc_line line = { .file = &importer->file, .number = number, .command = plain };
	char *bars = strstr(plain, "||");

	if (!bars) {
		remark(importer, importer->import->untranslated, &line,
		       "it lacks the || after the hosts, so NHC never runs it");
		return;
	}
	*bars = '\0';
	line.command = text_trim(bars + 2);
	hosts_translate(&line, text_trim(plain));
	if (plain[*plain == '!'] == '/' && memmem(source, strcspn(source, " \r\n"), "\\.", 2))
		line_note(&line, "its hosts are matched against Slurm's node names, which seldom "
				 "have a domain");

	auto_free char *sections = make_sections(&line);
	if (!sections) {
		remark(importer, importer->import->untranslated, &line, line.refusal);
		return;
	}
	if (line.note[0])
		remark(importer, importer->import->notes, &line, line.note);
	(void)fputs(sections, importer->out);
	importer->import->translated++;
}

static void import_line(struct importer *importer, char *plain)
{
	const char *source = importer->next + strspn(importer->next, " \t");
	unsigned number = importer->number + 1;

	read_line(importer, plain);
	size_t length = (size_t)(importer->next - source);
	if (!*plain) {
		(void)fputc('\n', importer->out);
	} else if (*plain == '#') {
		print_comment(importer->out, *source == '#' ? "" : "# ", source, length);
	} else {
		print_comment(importer->out, TEXT("# Line %u: ", number), source, length);
		import_check(importer, number, plain, source);
	}
}

static int refuse_input(const char *text, size_t length, struct config_error *error)
{
	size_t lines = 0;

	if (length > NHC_MAX_BYTES)
		return config_fail(error, 0, "it is larger than %d KiB", NHC_MAX_BYTES >> 10);
	if (strlen(text) < length)
		return config_fail(error, 0, "it holds a NUL byte; save it as UTF-8 text");
	for (; *text; lines++) {
		text += strcspn(text, "\r\n");
		text += newline_at(text);
	}
	if (lines > NHC_MAX_LINES)
		return config_fail(error, 0, "it has more than %d lines", NHC_MAX_LINES);
	return 0;
}

static int import_lines(const char *text, struct nhc_import *import)
{
	auto_free char *plain = malloc(strlen(text) + 1);
	struct importer importer = { .import = import,
				     .out = open_memstream(&import->text, &import->length),
				     .next = text_after(text, BYTE_ORDER_MARK) ?: text };
	if (!importer.out)
		return -ENOMEM;

	while (plain && *importer.next)
		import_line(&importer, plain);
	variables_free(&importer.file);
	strings_free(&importer.file.sections);

	bool is_whole = plain && !ferror(importer.out);
	return fclose(importer.out) == 0 && is_whole && import->text ? importer.error : -ENOMEM;
}

int nhc_import(const char *text, size_t length, struct nhc_import *import,
	       struct config_error *error)
{
	auto_config struct config *config = NULL;
	struct config_error whole;

	int rc = refuse_input(text, length, error);
	if (rc < 0)
		return rc;

	import->untranslated = json_array();
	import->notes = json_array();
	if (!import->untranslated || !import->notes || import_lines(text, import) < 0)
		return config_fail(error, 0, "%s", strerror(ENOMEM));
	if (import->length > CONFIG_MAX_FILE_BYTES)
		return config_fail(error, 0, "its translation is too large for one file; split it");
	if (config_from_text("", import->text, &config, &whole) < 0)
		return config_fail(error, 0, "its translation does not load: %s", whole.cause);
	return 0;
}

void nhc_import_free(struct nhc_import *import)
{
	free(import->text);
	json_decref(import->untranslated);
	json_decref(import->notes);
}
