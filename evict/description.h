/*
 * A description says how to recognise an application and how it saves. It is a text of
 * "key = value" lines, whose keys are in the table of options.c. Those in evict/apps are built in.
 */
#pragma once

#include "evict/options.h"
#include "evict/shipped.h"

/* It starts zeroed. */
struct description {
	char name[JOB_NAME_MAX];
	char *text;
	struct evict_options keys; /* points into the text */
};

/*
 * Load a shipped description, or the file NAME if that has a slash. DESCRIPTION is to be freed
 * whatever the result. Each returns 0, or -errno after logging what is wrong.
 */
int description_load(struct description *description, const char *name);
int description_parse(struct description *description, const char *name, const char *text);

void description_free(struct description *description);

/* Whether a "match" line fits the COUNT WORDS of a command, with PROGRAM in place of the first. */
bool description_matches(const struct description *description, const char *program,
			 char *const words[], size_t count);
