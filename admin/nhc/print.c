#include "admin/nhc/print.h"

#include <errno.h>
#include <string.h>

#include "admin/nhc/import.h"
#include "admin/output.h"
#include "sys/log.h"
#include "sys/scope.h"

/* Not file_load(), which would not wait for a pipe. */
static int import_file(const char *file, struct nhc_import *import, struct config_error *error)
{
	auto_free char *text = calloc(NHC_MAX_BYTES + 2, 1);
	auto_fclose FILE *in = text ? fopen(file, "re") : NULL;
	size_t length = in ? fread(text, 1, NHC_MAX_BYTES + 1, in) : 0;
	int cause = errno;

	config_error_set_file(error, file);
	if (!in || ferror(in))
		return config_fail(error, 0, "%s", strerror(cause));
	return nhc_import(text, length, import, error);
}

static void report(const char *file, const char *label, const json_t *remarks)
{
	for (size_t i = 0; i < json_array_size(remarks); i++) {
		const json_t *remark = json_array_get(remarks, i);

		log_error("%s:%lld: %s: %s", ESCAPED(file),
			  json_integer_value(json_object_get(remark, "line")), label,
			  json_string_value(json_object_get(remark, "reason")));
	}
}

enum command_exit nhc_print(const struct invocation *invocation, const char *file)
{
	auto_nhc_import struct nhc_import import = { 0 };
	struct config_error error;

	if (import_file(file, &import, &error) < 0) {
		log_error("%s", error.text);
		return COMMAND_FAILED;
	}

	int rc = 0;
	if (invocation->json)
		rc = output_json(json_pack("{ss si sO sO}", "text", import.text, "translated",
					   (int)import.translated, "untranslated",
					   import.untranslated, "notes", import.notes));
	else
		(void)fputs(import.text, stdout);

	/* These come last, where they do not scroll out of sight. */
	(void)fflush(stdout);
	report(file, "note", import.notes);
	report(file, "not translated", import.untranslated);
	log_error("translated %u of %zu lines", import.translated,
		  import.translated + json_array_size(import.untranslated));
	return rc < 0 ? COMMAND_FAILED : COMMAND_OK;
}
