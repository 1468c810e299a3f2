/* Splitting a configuration file into tokens, past comments and whatever editors leave. */
#pragma once

#include "config/config.h"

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

/* Read one token. Returns 0, or -EINVAL with the reader's error filled. */
int token_read(struct token_reader *reader, struct token *token);

/* Whether TEXT, inside TOKEN, is a backslash that only protects the next character. */
bool token_escape_at(const struct token *token, const char *text);
