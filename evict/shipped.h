/* The descriptions in evict/apps. The Makefile generates their list with embed-descriptions. */
#pragma once

struct shipped_description {
	const char *name;
	const char *text;
};

/* It ends in a NULL name. */
extern const struct shipped_description shipped_descriptions[];
