#include "admin/doctor/search.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>

#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	MAX_BYTES = 16 << 20 /* the mount table of a node with many containers */
};

bool search_file(const char *path, search_visitor *visit, void *data)
{
	auto_free char *text = NULL;

	if (file_load(AT_FDCWD, path, MAX_BYTES, &text) < 0)
		return false;
	for (char *rest = text; rest;) {
		char *line = text_trim(strsep(&rest, "\n"));

		if (*line && visit(line, data))
			return true;
	}
	return false;
}

bool search_files(const char *pattern, search_visitor *visit, void *data)
{
	__attribute__((cleanup(globfree))) glob_t found = {};

	(void)glob(pattern, GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (search_file(found.gl_pathv[i], visit, data))
			return true;
	return false;
}

bool search_mentions(char *line, void *words)
{
	line[strcspn(line, "#")] = '\0';
	return strstr(line, words) != NULL;
}
