/* Text in fixed buffers. Every result is terminated, even when it was cut. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define printf_like(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Each returns 0, or -ENAMETOOLONG when the result had to be cut. */
int text_copy(char *buffer, size_t size, const char *text);
int text_format(char *buffer, size_t size, const char *format, ...) printf_like(3);
int text_append(char *buffer, size_t size, const char *format, ...) printf_like(3);

/* A short text, such as a key or a reason, that lives to the end of the enclosing block. */
#define TEXT(...) text_printed((char[TEXT_MAX]){ 0 }, __VA_ARGS__)
enum {
	TEXT_MAX = 512
};
char *text_printed(char buffer[static TEXT_MAX], const char *format, ...) printf_like(2);

/* What follows PREFIX in TEXT, or NULL if TEXT does not start with it. */
const char *text_after(const char *text, const char *prefix);

/* Where TEXT, which may be NULL, stands among the COUNT NAMES; or -ENOENT. */
int text_index(const char *const names[], size_t count, const char *text);

/* FNV-1a, to name a file after any text. Stored names depend on it. */
uint64_t text_hash(const char *text);

/* Cut the white space off both ends of TEXT, in place. Returns the new start. */
char *text_trim(char *text);

/*
 * Make a name that a user chose safe for a log, a terminal or a drain reason: printable ASCII on
 * one line, with \\, \n, \t and \xNN for backslashes, quotes and everything else. A result that
 * does not fit ends in "...". SIZE is at least 4. Returns BUFFER.
 */
char *text_escape(char *buffer, size_t size, const char *text);

/* text_escape() into a buffer that lives to the end of the enclosing block. */
#define ESCAPED(text) text_escape((char[ESCAPED_MAX]){ 0 }, ESCAPED_MAX, (text))
enum {
	ESCAPED_MAX = 512
};
