#include "config/token.h"

#include <errno.h>
#include <string.h>

#include "config/error.h"
#include "sys/scope.h"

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

/* The same for a blank. Editors and web pages leave the last three, which cannot be seen. */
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

static void advance(struct token_reader *reader)
{
	size_t newline = newline_at(reader->next);

	reader->line += newline > 0;
	reader->next += newline ? newline : 1;
}

static int skip_block_comment(struct token_reader *reader)
{
	unsigned line = reader->line;

	for (reader->next += 2; !starts_with(reader->next, "*/"); advance(reader))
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
			advance(reader);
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

/* Why TEXT cannot go on a word (QUOTE is 0) or a quoted string, or NULL. */
static const char *objection_at(const char *text, char quote)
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

static int read_value(struct token_reader *reader, struct token *token)
{
	if (*reader->next == '\'' || *reader->next == '"')
		token->quote = *reader->next++;
	token->kind = token->quote ? TOKEN_QUOTED : TOKEN_WORD;
	token->text = reader->next;

	while (!value_ends_at(reader->next, token->quote)) {
		const char *objection = objection_at(reader->next, token->quote);
		if (objection)
			return config_fail(reader->error, reader->line, "%s", objection);
		reader->next += token_escape_at(token, reader->next) ? 2 : 1;
	}
	token->length = (size_t)(reader->next - token->text);
	reader->next += token->quote != 0;

	if (token->length > 2 * (size_t)CONFIG_MAX_VALUE_BYTES)
		return config_fail(reader->error, reader->line, "a value is longer than %d bytes",
				   CONFIG_MAX_VALUE_BYTES);
	return 0;
}

bool token_escape_at(const struct token *token, const char *text)
{
	return token->quote && text[0] == '\\' && (text[1] == '\\' || text[1] == token->quote);
}

int token_read(struct token_reader *reader, struct token *token)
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
