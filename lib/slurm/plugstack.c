#include "slurm/plugstack.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>

#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	MAX_FILE_BYTES = 1 << 20,
	MAX_INCLUDE_DEPTH = 8,
};

static int search_file(struct plugstack *stack, const char *path, int depth);

void plugstack_resolve(char path[static PATH_MAX], const char *base, const char *name)
{
	int folder_length = name[0] == '/' ? 0 : (int)(basename(base) - base);

	(void)text_format(path, PATH_MAX, "%.*s%s", folder_length, base, name);
}

static int search_included(struct plugstack *stack, const char *file, const char *name, int depth)
{
	__attribute__((cleanup(globfree))) glob_t found = {};
	char pattern[PATH_MAX];
	int rc = 0;

	if (depth > MAX_INCLUDE_DEPTH)
		return -ELOOP;
	plugstack_resolve(pattern, file, name);
	if (glob(pattern, 0, NULL, &found) != 0)
		return 0;
	for (size_t i = 0; rc == 0 && i < found.gl_pathc; i++)
		rc = search_file(stack, found.gl_pathv[i], depth);
	return rc;
}

static int search_line(struct plugstack *stack, const char *file, char *line, int depth)
{
	char *rest = NULL;

	*strchrnul(line, '#') = '\0';
	const char *verb = strtok_r(line, " \t\r", &rest);
	const char *name = strtok_r(NULL, " \t\r", &rest);
	if (!name)
		return 0;
	if (strcasecmp(verb, "include") == 0)
		return search_included(stack, file, name, depth + 1);
	return strstr(basename(name), "tidynode") &&
	       text_copy(stack->plugin, sizeof(stack->plugin), name) == 0;
}

static int search_file(struct plugstack *stack, const char *path, int depth)
{
	auto_free char *text = NULL;
	ssize_t length = file_load(AT_FDCWD, path, MAX_FILE_BYTES, &text);
	if (length < 0)
		return length == -ENOENT ? 0 : (int)length;

	int rc = 0;
	for (char *rest = text; rc == 0 && rest;)
		rc = search_line(stack, path, strsep(&rest, "\n"), depth);
	return rc;
}

int plugstack_find(struct plugstack *stack, const struct slurmconf *conf, const char *conf_path)
{
	const char *configured = slurmconf_get(conf, "PlugStackConfig");

	stack->plugin[0] = '\0';
	plugstack_resolve(stack->file, conf_path, configured ? configured : "plugstack.conf");
	return search_file(stack, stack->file, 0);
}
