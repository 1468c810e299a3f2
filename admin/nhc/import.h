/* A configuration from an nhc.conf. Nothing in that file is run. */
#pragma once

#include <jansson.h>

#include "config/config.h"

enum {
	NHC_MAX_BYTES = 256 << 10,
	NHC_MAX_LINES = 4096,
};

struct nhc_import {
	char *text; /* a valid configuration, with every line of the file as a comment */
	size_t length;
	unsigned translated; /* lines, other than comments */
	/* Arrays of objects with a line, its text, and a reason. */
	json_t *untranslated;
	json_t *notes;
};

/*
 * Translate the LENGTH bytes of TEXT, which a NUL follows, into IMPORT, which starts zeroed. A line
 * that cannot be translated is no error. Returns 0, or -errno with ERROR filled.
 */
int nhc_import(const char *text, size_t length, struct nhc_import *import,
	       struct config_error *error);

void nhc_import_free(struct nhc_import *import);
#define auto_nhc_import __attribute__((cleanup(nhc_import_free)))
