#include "sys/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static int fitted(int length, size_t size)
{
	return length < 0 || (size_t)length >= size ? -ENAMETOOLONG : 0;
}

int text_copy(char *buffer, size_t size, const char *text)
{
	size_t length = strnlen(text, size - 1);
	int rc = text[length] ? -ENAMETOOLONG : 0;

	memmove(buffer, text, length);
	buffer[length] = '\0';
	return rc;
}

int text_format(char *buffer, size_t size, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int length = vsnprintf(buffer, size, format, arguments);
	va_end(arguments);
	return fitted(length, size);
}

int text_append(char *buffer, size_t size, const char *format, ...)
{
	size_t used = strlen(buffer);
	va_list arguments;

	va_start(arguments, format);
	int length = vsnprintf(buffer + used, size - used, format, arguments);
	va_end(arguments);
	return fitted(length, size - used);
}

char *text_printed(char buffer[static TEXT_MAX], const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(buffer, TEXT_MAX, format, arguments);
	va_end(arguments);
	return buffer;
}

const char *text_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

int text_index(const char *const names[], size_t count, const char *text)
{
	for (size_t index = 0; text && index < count; index++)
		if (strcmp(names[index], text) == 0)
			return (int)index;
	return -ENOENT;
}

uint64_t text_hash(const char *text)
{
	uint64_t hash = 0xcbf29ce484222325;

	for (; *text; text++)
		hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
	return hash;
}

char *text_trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;

	size_t length = strlen(text);
	while (length > 0 && isspace((unsigned char)text[length - 1]))
		length--;
	text[length] = '\0';
	return text;
}

static size_t escape_byte(char escape[static 5], unsigned char byte)
{
	if (byte == '\\' || byte == '\n' || byte == '\t')
		return (size_t)snprintf(escape, 5, "\\%c",
					byte == '\n'   ? 'n'
					: byte == '\t' ? 't'
						       : byte);
	if (byte < ' ' || byte > '~' || byte == '"' || byte == '\'')
		return (size_t)snprintf(escape, 5, "\\x%02x", byte);
	escape[0] = (char)byte;
	return 1;
}

char *text_escape(char *buffer, size_t size, const char *text)
{
	static const char ellipsis[] = "...";
	size_t used = 0;
	size_t cut_at = 0;

	for (; *text; text++) {
		char escape[5];
		size_t length = escape_byte(escape, (unsigned char)*text);
		if (used + length >= size) {
			memcpy(buffer + cut_at, ellipsis, sizeof(ellipsis));
			return buffer;
		}
		memcpy(buffer + used, escape, length);
		used += length;
		if (used + sizeof(ellipsis) <= size)
			cut_at = used;
	}
	buffer[used] = '\0';
	return buffer;
}
