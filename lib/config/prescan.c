#include "config/prescan.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/error.h"
#include "sys/array.h"

/* More than a valid file can hold. It bounds our search for duplicates, and libconfuse's. */
enum {
	MAX_STATEMENTS = 4096,
};

struct scanner {
	struct token_reader reader;
	struct token token; /* the next one to deal with */
	struct config_error *error;
	struct prescan *scan;
	FILE *out;
	unsigned out_line;
};

static int advance(struct scanner *scanner)
{
	return token_read(&scanner->reader, &scanner->token);
}

static bool is_value(const struct token *token)
{
	return token->kind == TOKEN_WORD || token->kind == TOKEN_QUOTED;
}

static bool is_operator(const struct token *token)
{
	return token->kind == TOKEN_ASSIGN || token->kind == TOKEN_APPEND;
}

/* The token after the current one. An error there is met again when its turn comes. */
static struct token peek(const struct scanner *scanner)
{
	struct token_reader ahead = scanner->reader;
	struct token token;

	return token_read(&ahead, &token) < 0 ? (struct token){ .kind = TOKEN_END } : token;
}

static int unexpected(const struct scanner *scanner, const char *expected)
{
	const struct token *token = &scanner->token;

	if (token->kind == TOKEN_END)
		return config_fail(scanner->error, scanner->out_line,
				   "expected %s, but the file ends", expected);
	return config_fail(scanner->error, token->line, "expected %s, not '%.*s'", expected,
			   token->length > 60 ? 60 : (int)token->length, token->text);
}

/* Write TEXT on the line of the current token. */
static void emit(struct scanner *scanner, const char *text)
{
	for (; scanner->out_line < scanner->token.line; scanner->out_line++)
		(void)fputc('\n', scanner->out);
	(void)fputs(text, scanner->out);
}

static int pass(struct scanner *scanner, const char *text)
{
	emit(scanner, text);
	return advance(scanner);
}

/* Write the current token's text as it must stand between single quotes. */
static int pass_text(struct scanner *scanner)
{
	const struct token *token = &scanner->token;

	for (const char *text = token->text; text < token->text + token->length; text++) {
		text += token_escape_at(token, text);
		if (*text == '\\' || *text == '\'')
			(void)fputc('\\', scanner->out);
		(void)fputc(*text, scanner->out);
	}
	return advance(scanner);
}

static int pass_quoted(struct scanner *scanner)
{
	emit(scanner, " '");
	int rc = pass_text(scanner);
	(void)fputc('\'', scanner->out);
	return rc;
}

/* Whether the current token is a further word on LINE, rather than the next statement's name. */
static bool continues_value(const struct scanner *scanner, unsigned line)
{
	if (scanner->token.kind != TOKEN_WORD || scanner->token.line != line)
		return false;

	struct token next = peek(scanner);
	return !is_operator(&next) && next.kind != TOKEN_OPEN && next.kind != TOKEN_QUOTED;
}

/* A quantity needs no quotes to hold spaces: 7 days, 1h 30m, 8 GiB. */
static int pass_quantity(struct scanner *scanner)
{
	unsigned line = scanner->token.line;

	emit(scanner, " '");
	int rc = pass_text(scanner);
	while (rc == 0 && continues_value(scanner, line)) {
		(void)fputc(' ', scanner->out);
		rc = pass_text(scanner);
	}
	(void)fputc('\'', scanner->out);
	return rc;
}

static int scan_list(struct scanner *scanner)
{
	unsigned line = scanner->token.line;
	int rc = pass(scanner, "{");

	for (size_t count = 0; rc == 0 && scanner->token.kind != TOKEN_CLOSE; count++) {
		if (scanner->token.kind == TOKEN_END)
			return config_fail(scanner->error, line, "this list is never closed");
		if (count == CONFIG_MAX_LIST_ITEMS)
			return config_fail(scanner->error, line, "a list holds at most %d items",
					   CONFIG_MAX_LIST_ITEMS);
		if (!is_value(&scanner->token))
			return unexpected(scanner, "an item of the list");
		rc = pass_quoted(scanner);
		if (rc == 0 && scanner->token.kind == TOKEN_COMMA)
			rc = pass(scanner, ",");
		else if (rc == 0 && scanner->token.kind != TOKEN_CLOSE &&
			 scanner->token.kind != TOKEN_END)
			return unexpected(
				scanner,
				"a comma or } after an item (quote one that holds a space or =)");
	}
	return rc < 0 ? rc : pass(scanner, "}");
}

static int scan_value(struct scanner *scanner, const struct statement *setting)
{
	const struct token *token = &scanner->token;

	if (token->kind == TOKEN_OPEN)
		return scan_list(scanner);
	if (!is_value(token) || token->line != setting->line)
		return config_fail(scanner->error, setting->line, "%s has no value", setting->name);

	bool is_quantity = token->kind == TOKEN_WORD && isdigit((unsigned char)*token->text);
	int rc = is_quantity ? pass_quantity(scanner) : pass_quoted(scanner);
	if (rc == 0 && (token->kind == TOKEN_COMMA || continues_value(scanner, setting->line)))
		return config_fail(
			scanner->error, token->line,
			"%s has more than one value; write a list as {a, b}, or quote the text",
			setting->name);
	return rc;
}

/* Names are read without regard to case, and with - for _. */
static int scan_name(struct scanner *scanner, struct statement *statement)
{
	const struct token *token = &scanner->token;

	if (token->kind != TOKEN_WORD || token->length >= sizeof(statement->name))
		return unexpected(scanner, "a key or a section");
	for (size_t i = 0; i < token->length; i++) {
		int letter = token->text[i] == '-' ? '_' : (unsigned char)token->text[i];

		if (letter != '_' && !(isascii(letter) && isalnum(letter)))
			return unexpected(scanner, "key = value, or section { ... }");
		statement->name[i] = (char)tolower(letter);
	}
	emit(scanner, " ");
	return pass(scanner, statement->name);
}

/* The earlier statement that STATEMENT repeats, among its siblings from index FIRST on. */
static const struct statement *find_twin(const struct prescan *scan, size_t first,
					 const struct statement *statement)
{
	for (size_t i = first; i < scan->count; i += 1 + scan->statements[i].children) {
		const struct statement *other = &scan->statements[i];
		const struct token *title = &statement->title;

		if (strcmp(other->name, statement->name) == 0 &&
		    other->title.length == title->length &&
		    (title->length == 0 ||
		     memcmp(other->title.text, title->text, title->length) == 0))
			return other;
	}
	return NULL;
}

static int record(struct scanner *scanner, size_t first, const struct statement *statement)
{
	struct prescan *scan = scanner->scan;
	const struct statement *twin = find_twin(scan, first, statement);

	if (twin && statement->kind == STATEMENT_APPEND)
		return 0; /* libconfuse adds it to its twin */
	if (twin)
		return config_fail(scanner->error, statement->line, CONFIG_GIVEN_TWICE,
				   statement->name, twin->line);
	if (scan->count == MAX_STATEMENTS)
		return config_fail(scanner->error, statement->line,
				   "a file holds at most %d keys and sections", MAX_STATEMENTS);

	struct statement *added = array_push(scan->statements, scan->count);
	if (!added)
		return config_fail_errno(scanner->error, -ENOMEM);
	*added = *statement;
	return 0;
}

static int scan_setting(struct scanner *scanner, size_t first, struct statement *setting)
{
	bool appends = scanner->token.kind == TOKEN_APPEND;

	setting->kind = appends ? STATEMENT_APPEND : STATEMENT_ASSIGN;
	int rc = record(scanner, first, setting);
	if (rc == 0)
		rc = pass(scanner, appends ? "+=" : "=");
	return rc < 0 ? rc : scan_value(scanner, setting);
}

static int scan_section_body(struct scanner *scanner, const struct statement *section)
{
	size_t first = scanner->scan->count;
	int rc = pass(scanner, " {");

	while (rc == 0 && scanner->token.kind != TOKEN_CLOSE) {
		struct statement setting = { .line = scanner->token.line };

		if (scanner->token.kind == TOKEN_END)
			return config_fail(scanner->error, section->line, "%s { is never closed",
					   section->name);
		rc = scan_name(scanner, &setting);
		if (rc == 0 && !is_operator(&scanner->token))
			return config_fail(scanner->error, setting.line,
					   "expected = after %s, inside the %s { of line %u",
					   setting.name, section->name, section->line);
		if (rc == 0)
			rc = scan_setting(scanner, first, &setting);
	}
	scanner->scan->statements[first - 1].children = scanner->scan->count - first;
	return rc < 0 ? rc : pass(scanner, "}");
}

static int scan_section(struct scanner *scanner, struct statement *section)
{
	int rc = 0;

	section->kind = STATEMENT_SECTION;
	if (is_value(&scanner->token)) {
		section->title = scanner->token;
		rc = pass_quoted(scanner);
	}
	if (rc == 0 && scanner->token.kind != TOKEN_OPEN)
		return config_fail(scanner->error, section->line, "expected = or { after %s",
				   section->name);
	if (rc == 0)
		rc = record(scanner, 0, section);
	return rc < 0 ? rc : scan_section_body(scanner, section);
}

static int scan_file(struct scanner *scanner)
{
	int rc = advance(scanner);

	while (rc == 0 && scanner->token.kind != TOKEN_END) {
		struct statement statement = { .line = scanner->token.line };

		rc = scan_name(scanner, &statement);
		if (rc == 0)
			rc = is_operator(&scanner->token) ? scan_setting(scanner, 0, &statement)
							  : scan_section(scanner, &statement);
	}
	return rc;
}

static int refuse_binary(const char *text, size_t size, struct config_error *error)
{
	unsigned line = 1;

	if (strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0)
		return config_fail(error, 1, "the file is in UTF-16; save it as UTF-8");
	if (strlen(text) == size)
		return 0;
	for (; *text; text++)
		line += *text == '\n';
	return config_fail(error, line, "a NUL byte; the file must be plain UTF-8 text");
}

int prescan_run(struct prescan *scan, const char *text, size_t size, struct config_error *error)
{
	*scan = (struct prescan){};
	int rc = refuse_binary(text, size, error);
	if (rc < 0)
		return rc;

	size_t length = 0;
	struct scanner scanner = {
		.reader = { .next = text, .line = 1, .error = error },
		.error = error,
		.scan = scan,
		.out = open_memstream(&scan->text, &length),
		.out_line = 1,
	};
	if (!scanner.out)
		return config_fail_errno(error, -ENOMEM);

	rc = scan_file(&scanner);
	bool short_of_memory = ferror(scanner.out);
	if (fclose(scanner.out) != 0 || short_of_memory || !scan->text)
		return config_fail_errno(error, -ENOMEM);
	return rc;
}

void prescan_free(struct prescan *scan)
{
	free(scan->text);
	free(scan->statements);
}
