#include "health/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "sys/file.h"

const struct check_kind *const check_kinds[] = {
	[CONFIG_CHECK_MOUNT] = &mount_probe,	 [CONFIG_CHECK_SPACE] = &space_probe,
	[CONFIG_CHECK_MEMORY] = &memory_probe,	 [CONFIG_CHECK_CPUS] = &cpus_probe,
	[CONFIG_CHECK_LINK] = &link_probe,	 [CONFIG_CHECK_INFINIBAND] = &infiniband_probe,
	[CONFIG_CHECK_PROCESS] = &process_probe, [CONFIG_CHECK_FILE] = &file_probe,
	[CONFIG_CHECK_DEVICE] = &device_probe,	 [CONFIG_CHECK_COMMAND] = &command_probe,
};

__attribute__((format(printf, 2, 0))) static void add(char text[static FAULT_TEXT_MAX],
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
	add(probe->found, format, arguments);
	va_end(arguments);
}

void probe_fail(struct probe *probe, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add(probe->failure, format, arguments);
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

bool probe_can_quote(const char *name)
{
	return strcmp(ESCAPED(name), name) == 0 && !strpbrk(name, "'$");
}
