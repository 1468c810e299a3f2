#include "config/scan.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/internal.h"
#include "sys/array.h"
#include "sys/scope.h"

/* No valid file has this many. It bounds the search for duplicates, ours and libconfuse's. */
enum {
	MAX_STATEMENTS = 4096,
};

enum token_kind {
	TOKEN_END,
	TOKEN_WORD,
	TOKEN_QUOTED,
	TOKEN_OPEN,
	TOKEN_CLOSE,
	TOKEN_COMMA,
	TOKEN_ASSIGN,
	TOKEN_APPEND,
};

struct token {
	enum token_kind kind;
	const char *text; /* points into the file; without the quotes, but still escaped */
	size_t length;
	char quote;
	unsigned line;
};

/* A position in a NUL-terminated text. Copy it to look ahead. */
struct token_reader {
	const char *next;
	unsigned line;
	struct config_error *error;
};

struct scanner {
	struct token_reader reader;
	struct token token; /* the current one, which has not been written yet */
	struct config_error *error;
	struct config_scan *scan;
	size_t setting; /* the index of the statement that values now belong to */
	FILE *out;
	unsigned out_line;
};

static bool starts_with(const char *text, const char *prefix)
{
	return *text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The length of the line ending at TEXT, whichever system wrote it, or 0. */
static size_t newline_at(const char *text)
{
	if (*text == '\r')
		return text[1] == '\n' ? 2 : 1;
	return *text == '\n';
}

/* The same for a blank. The last three are invisible ones that editors and web pages leave. */
static size_t blank_at(const char *text)
{
	static const char *const blanks[] = { " ", "\t", "\f", u8"\u00a0", u8"\u200b", u8"\ufeff" };

	for (size_t i = 0; i < ARRAY_SIZE(blanks); i++)
		if (starts_with(text, blanks[i]))
			return strlen(blanks[i]);
	return 0;
}

static bool curly_quote_at(const char *text)
{
	return starts_with(text, u8"\u2018") || starts_with(text, u8"\u2019") ||
	       starts_with(text, u8"\u201c") || starts_with(text, u8"\u201d");
}

static void skip_character(struct token_reader *reader)
{
	size_t newline = newline_at(reader->next);

	reader->line += newline > 0;
	reader->next += newline ? newline : 1;
}

static int skip_block_comment(struct token_reader *reader)
{
	unsigned line = reader->line;

	for (reader->next += 2; !starts_with(reader->next, "*/"); skip_character(reader))
		if (!*reader->next)
			return config_fail(reader->error, line, "this comment is never closed");
	reader->next += 2;
	return 0;
}

static int skip_space(struct token_reader *reader)
{
	for (int rc = 0; rc == 0;) {
		const char *text = reader->next;

		if (newline_at(text))
			skip_character(reader);
		else if (blank_at(text))
			reader->next += blank_at(text);
		else if (*text == '#' || starts_with(text, "//"))
			reader->next += strcspn(text, "\r\n");
		else if (starts_with(text, "/*"))
			rc = skip_block_comment(reader);
		else
			return 0;
	}
	return -EINVAL;
}

/* Why the character at TEXT cannot be part of a value, or NULL. QUOTE is 0 in a bare word. */
static const char *error_at(const char *text, char quote)
{
	if (quote && (!*text || newline_at(text)))
		return "this quote is not closed on its line";
	if ((unsigned char)*text < ' ' || *text == '\x7f')
		return "a control character is not allowed here";
	if (quote != '\'' && starts_with(text, "${"))
		return "variables are not expanded; write the value out, or use single quotes";
	if (quote)
		return NULL;
	if (*text == '#')
		return "# touches a word; put a space before a comment, or quote the value";
	if (*text == ';')
		return "a setting does not end in a semicolon; remove it, or quote the value";
	if (curly_quote_at(text))
		return "this quote is a typographic one; use ' or \"";
	return NULL;
}

static bool value_ends_at(const char *text, char quote)
{
	if (quote)
		return *text == quote;
	return !*text || strchr("{},='\"", *text) || starts_with(text, "+=") || newline_at(text) ||
	       blank_at(text);
}

/* Whether TEXT, inside TOKEN, is a backslash that escapes the next character. */
static bool token_escape_at(const struct token *token, const char *text)
{
	return token->quote && text[0] == '\\' && (text[1] == '\\' || text[1] == token->quote);
}

static int read_value(struct token_reader *reader, struct token *token)
{
	if (*reader->next == '\'' || *reader->next == '"')
		token->quote = *reader->next++;
	token->kind = token->quote ? TOKEN_QUOTED : TOKEN_WORD;
	token->text = reader->next;

	while (!value_ends_at(reader->next, token->quote)) {
		const char *error = error_at(reader->next, token->quote);
		if (error)
			return config_fail(reader->error, reader->line, "%s", error);
		reader->next += token_escape_at(token, reader->next) ? 2 : 1;
	}
	token->length = (size_t)(reader->next - token->text);
	reader->next += token->quote != 0;

	if (token->length > 2 * (size_t)CONFIG_MAX_VALUE_BYTES)
		return config_fail(reader->error, reader->line, "a value is longer than %d bytes",
				   CONFIG_MAX_VALUE_BYTES);
	return 0;
}

/* Read one token. Returns 0, or -EINVAL with the reader's error filled. */
static int token_read(struct token_reader *reader, struct token *token)
{
	static const char *const signs[] = {
		[TOKEN_OPEN] = "{",   [TOKEN_CLOSE] = "}",   [TOKEN_COMMA] = ",",
		[TOKEN_ASSIGN] = "=", [TOKEN_APPEND] = "+=",
	};

	int rc = skip_space(reader);
	if (rc < 0)
		return rc;

	*token = (struct token){ .kind = TOKEN_END, .text = reader->next, .line = reader->line };
	if (!*reader->next)
		return 0;
	for (enum token_kind kind = TOKEN_OPEN; kind < ARRAY_SIZE(signs); kind++) {
		if (starts_with(reader->next, signs[kind])) {
			token->kind = kind;
			token->length = strlen(signs[kind]);
			reader->next += token->length;
			return 0;
		}
	}
	return read_value(reader, token);
}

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

/* The token after the current one. If it is invalid, advance() will report that. */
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

/* Write TEXT in place of the current token, and go on to the next. */
static int replace_token(struct scanner *scanner, const char *text)
{
	emit(scanner, text);
	return advance(scanner);
}

/* Write the current token's text as it must stand between single quotes. */
static int copy_text(struct scanner *scanner)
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

static int copy_quoted(struct scanner *scanner)
{
	emit(scanner, " '");
	int rc = copy_text(scanner);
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

/* A quantity may hold spaces without quotes, as in 7 days, 1h 30m or 8 GiB. */
static int copy_quantity(struct scanner *scanner)
{
	unsigned line = scanner->token.line;

	emit(scanner, " '");
	int rc = copy_text(scanner);
	while (rc == 0 && continues_value(scanner, line)) {
		(void)fputc(' ', scanner->out);
		rc = copy_text(scanner);
	}
	(void)fputc('\'', scanner->out);
	return rc;
}

static int note_value_line(struct scanner *scanner)
{
	struct statement *setting = &scanner->scan->statements[scanner->setting];
	unsigned *line = array_push(setting->value_lines, setting->value_count);
	if (!line)
		return config_fail_errno(scanner->error, -ENOMEM);

	*line = scanner->token.line;
	return 0;
}

static int scan_list(struct scanner *scanner)
{
	unsigned line = scanner->token.line;
	int rc = replace_token(scanner, "{");

	for (size_t count = 0; rc == 0 && scanner->token.kind != TOKEN_CLOSE; count++) {
		if (scanner->token.kind == TOKEN_END)
			return config_fail(scanner->error, line, "this list is never closed");
		if (count == CONFIG_MAX_LIST_ITEMS)
			return config_fail(scanner->error, line, "a list holds at most %d items",
					   CONFIG_MAX_LIST_ITEMS);
		if (!is_value(&scanner->token))
			return unexpected(scanner, "an item of the list");
		rc = note_value_line(scanner) ?: copy_quoted(scanner);
		if (rc == 0 && scanner->token.kind == TOKEN_COMMA)
			rc = replace_token(scanner, ",");
		else if (rc == 0 && scanner->token.kind != TOKEN_CLOSE &&
			 scanner->token.kind != TOKEN_END)
			return unexpected(
				scanner,
				"a comma or } after an item (quote one that holds a space or =)");
	}
	return rc < 0 ? rc : replace_token(scanner, "}");
}

static int scan_value(struct scanner *scanner, const struct statement *setting)
{
	const struct token *token = &scanner->token;

	if (token->kind == TOKEN_OPEN)
		return scan_list(scanner);
	if (!is_value(token) || token->line != setting->line)
		return config_fail(scanner->error, setting->line, "%s has no value", setting->name);

	bool is_quantity = token->kind == TOKEN_WORD && isdigit((unsigned char)*token->text);
	int rc = note_value_line(scanner);
	if (rc == 0)
		rc = is_quantity ? copy_quantity(scanner) : copy_quoted(scanner);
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
	return replace_token(scanner, statement->name);
}

/* The earlier setting that STATEMENT repeats, or NULL. Its level starts at index FIRST. */
static const struct statement *find_earlier(const struct config_scan *scan, size_t first,
					    const struct statement *statement)
{
	for (size_t i = first; i < scan->count; i += 1 + scan->statements[i].children) {
		const struct statement *other = &scan->statements[i];

		if (other->kind != STATEMENT_SECTION && strcmp(other->name, statement->name) == 0)
			return other;
	}
	return NULL;
}

static int add_statement(struct scanner *scanner, size_t first, const struct statement *statement)
{
	struct config_scan *scan = scanner->scan;
	/* Whether a section repeats another depends on its kind and its keys. */
	const struct statement *earlier =
		statement->kind == STATEMENT_SECTION ? NULL : find_earlier(scan, first, statement);

	scanner->setting = earlier ? (size_t)(earlier - scan->statements) : scan->count;
	if (earlier && statement->kind == STATEMENT_APPEND)
		return 0; /* libconfuse appends the items to the earlier statement's */
	if (earlier)
		return config_fail_repeated(scanner->error, statement->line, statement->name,
					    earlier->line);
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
	int rc = add_statement(scanner, first, setting);
	if (rc == 0)
		rc = replace_token(scanner, appends ? "+=" : "=");
	return rc < 0 ? rc : scan_value(scanner, setting);
}

static int scan_section_body(struct scanner *scanner, const struct statement *section)
{
	size_t first = scanner->scan->count;
	int rc = replace_token(scanner, " {");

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
	return rc < 0 ? rc : replace_token(scanner, "}");
}

static unsigned count_named(const struct config_scan *scan, const char *name)
{
	unsigned count = 0;

	for (size_t i = 0; i < scan->count; i += 1 + scan->statements[i].children)
		count += strcmp(scan->statements[i].name, name) == 0;
	return count;
}

/* libconfuse keeps only one section of each title, so a title is given a number: "0:/home". */
static int copy_title(struct scanner *scanner, unsigned number)
{
	emit(scanner, TEXT(" '%u:", number));
	int rc = copy_text(scanner);
	(void)fputc('\'', scanner->out);
	return rc;
}

const char *config_scan_title(const char *numbered_title)
{
	const char *colon = strchr(numbered_title, ':');

	return colon ? colon + 1 : NULL;
}

static int scan_section(struct scanner *scanner, struct statement *section)
{
	int rc = 0;

	section->kind = STATEMENT_SECTION;
	section->occurrence = count_named(scanner->scan, section->name);
	if (is_value(&scanner->token)) {
		section->has_title = true;
		rc = copy_title(scanner, section->occurrence);
	} else {
		emit(scanner, TEXT(" '%u'", section->occurrence));
	}
	if (rc == 0 && scanner->token.kind != TOKEN_OPEN)
		return config_fail(scanner->error, section->line, "expected = or { after %s",
				   section->name);
	if (rc == 0)
		rc = add_statement(scanner, 0, section);
	return rc < 0 ? rc : scan_section_body(scanner, section);
}

/* Go to the first token of the file, or past the setting of nodes if the file starts with that. */
static int scan_nodes(struct scanner *scanner, struct config_file_nodes *nodes)
{
	const struct token *token = &scanner->token;
	size_t length = 0;
	int rc = advance(scanner);

	nodes->line = 0;
	if (rc < 0 || token->kind != TOKEN_WORD || token->length != strlen("nodes") ||
	    strncasecmp(token->text, "nodes", token->length) != 0)
		return rc;

	nodes->line = token->line;
	bool assigns = peek(scanner).kind == TOKEN_ASSIGN;
	rc = advance(scanner) ?: advance(scanner);
	if (rc == 0 && assigns && is_value(token) && token->line == nodes->line) {
		for (const char *text = token->text; text < token->text + token->length; text++) {
			if (length == CONFIG_MAX_VALUE_BYTES)
				return config_fail(scanner->error, nodes->line,
						   "a value is longer than %d bytes",
						   CONFIG_MAX_VALUE_BYTES);
			text += token_escape_at(token, text);
			nodes->hosts[length++] = *text;
		}
		rc = advance(scanner);
	}
	nodes->hosts[length] = '\0';
	if (rc == 0 && (length == 0 || token->kind == TOKEN_COMMA || token->kind == TOKEN_QUOTED ||
			continues_value(scanner, nodes->line)))
		return config_fail(scanner->error, nodes->line,
				   "expected one host list, as in nodes = 'gpu[01-16],fat1'");
	return rc;
}

static int scan_file(struct scanner *scanner)
{
	struct config_file_nodes nodes;
	int rc = scan_nodes(scanner, &nodes);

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

int config_scan_nodes(struct config_file_nodes *nodes, const char *text, size_t size,
		      struct config_error *error)
{
	struct scanner scanner = { .reader = { .next = text, .line = 1, .error = error },
				   .error = error };

	return refuse_binary(text, size, error) ?: scan_nodes(&scanner, nodes);
}

int config_scan(struct config_scan *scan, const char *text, struct config_error *error)
{
	*scan = (struct config_scan){};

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

	int rc = scan_file(&scanner);
	bool out_of_memory = ferror(scanner.out);
	if (fclose(scanner.out) != 0 || out_of_memory || !scan->text)
		return config_fail_errno(error, -ENOMEM);
	return rc;
}

void config_scan_free(struct config_scan *scan)
{
	for (size_t i = 0; i < scan->count; i++)
		free(scan->statements[i].value_lines);
	free(scan->text);
	free(scan->statements);
}
