#include "check/kind.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <regex.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "sys/file.h"

/* Every kind of check, in the order in which messages and suggestions list them. */
/* clang-format off */
#define CHECK_KINDS(KIND) \
	KIND(mount) \
	KIND(space) \
	KIND(memory) \
	KIND(swap) \
	KIND(cpus) \
	KIND(load) \
	KIND(link) \
	KIND(infiniband) \
	KIND(process) \
	KIND(file) \
	KIND(device) \
	KIND(gpu) \
	KIND(kernel_log) \
	KIND(command)
/* clang-format on */

#define DECLARE(name) extern const struct check_kind check_kind_##name;
CHECK_KINDS(DECLARE)

#define SECTION_OF(name) &check_kind_##name.section,
const struct config_section *const config_check_sections[] = { CHECK_KINDS(SECTION_OF) NULL };

const struct check_kind *check_kind_of(const struct config_section *section)
{
	return (const struct check_kind *)section;
}

char *check_cause(char buffer[static CHECK_CAUSE_MAX], const struct config_check *check)
{
	const char *label = check->head.label;

	(void)text_format(buffer, CHECK_CAUSE_MAX, HEALTH_CAUSE_PREFIX "%s%s%s",
			  check->head.section->name, label ? "." : "", label ?: "");
	return buffer;
}

__attribute__((format(printf, 2, 0))) static void append(char text[static FAULT_TEXT_MAX],
							 const char *format, va_list arguments)
{
	char part[FAULT_TEXT_MAX];

	(void)vsnprintf(part, sizeof(part), format, arguments);
	(void)text_append(text, FAULT_TEXT_MAX, "%s%s", *text ? ", " : "", part);
}

void probe_found(struct probe *probe, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	append(probe->found, format, arguments);
	va_end(arguments);
}

void probe_fail(struct probe *probe, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	append(probe->failure, format, arguments);
	va_end(arguments);
}

int probe_read(const struct probe *probe, char *buffer, size_t size, const char *format, ...)
{
	char name[PATH_MAX];
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(name, sizeof(name), format, arguments);
	va_end(arguments);
	if (text_format(path, sizeof(path), "%s%s", probe->root, name) < 0)
		return -ENAMETOOLONG;

	ssize_t length = file_read(AT_FDCWD, path, buffer, size);
	if (length < 0)
		return (int)length;
	if (length > 0 && buffer[length - 1] == '\n')
		buffer[length - 1] = '\0';
	return 0;
}

void probe_glob(const struct probe *probe, const char *pattern, glob_t *matches)
{
	char path[PATH_MAX];

	if (text_format(path, sizeof(path), "%s%s", probe->root, pattern) == 0)
		(void)glob(path, GLOB_BRACE, NULL, matches);
}

const char *check_validate_regex(char *text)
{
	regex_t regex;

	if (!*text || regcomp(&regex, text, REG_EXTENDED | REG_NOSUB) != 0)
		return "not a POSIX extended regular expression";
	regfree(&regex);
	return NULL;
}

bool probe_can_quote(const char *name)
{
	return strcmp(ESCAPED(name), name) == 0 && !strpbrk(name, "'$");
}

bool probe_take_number(const char **text, uint64_t max, uint64_t *number)
{
	char *end = NULL;

	if (!isdigit((unsigned char)**text))
		return false;
	*number = strtoull(*text, &end, 10);
	*text = end;
	return *number <= max;
}
