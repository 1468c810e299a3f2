/* A temporary folder that stands in for /, for a suite's .init and .fini. */
#pragma once

#include <criterion/criterion.h>
#include <fts.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "sys/text.h"

static char fake_root[PATH_MAX];

static inline void fake_root_make(void)
{
	(void)text_format(fake_root, sizeof(fake_root), "%s/tidynode-test.XXXXXX",
			  getenv("TMPDIR") ?: "/tmp");
	cr_assert_not_null(mkdtemp(fake_root));
}

static inline void fake_root_remove(void)
{
	FTS *walk = fts_open((char *[]){ fake_root, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);

	for (const FTSENT *entry; walk && (entry = fts_read(walk));)
		if (entry->fts_info != FTS_D)
			(void)remove(entry->fts_path);
	if (walk)
		(void)fts_close(walk);
}

/* NAME below the root, valid until the next call. */
static inline char *fake_path(const char *name)
{
	static char path[PATH_MAX];

	cr_assert_eq(text_format(path, sizeof(path), "%s%s", fake_root, name), 0);
	return path;
}

/* Write the file NAME, and make the folders above it. */
printf_like(2) static inline void fake_file(const char *name, const char *format, ...)
{
	char *path = fake_path(name);
	va_list arguments;

	for (char *slash = path + strlen(fake_root); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		(void)mkdir(path, 0755);
		*slash = '/';
	}

	FILE *file = fopen(path, "we");
	cr_assert_not_null(file, "%s", path);
	va_start(arguments, format);
	(void)vfprintf(file, format, arguments);
	va_end(arguments);
	cr_assert_eq(fclose(file), 0);
}
