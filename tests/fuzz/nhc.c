/* Any nhc.conf becomes a valid configuration, and each line that is left has a number and a reason.
 */
#include <assert.h>
#include <ctype.h>
#include <string.h>

#include "admin/nhc/import.h"
#include "sys/scope.h"

/* glibc takes minutes to compile some repetitions, such as a{999}{999} and a+++++. */
static bool has_repetition(const char *text)
{
	size_t pluses = 0;

	for (; *text; text++) {
		pluses += *text == '+';
		if (*text == '{' && (isdigit((unsigned char)text[1]) || text[1] == ','))
			return true;
	}
	return pluses > 6;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = strndup((const char *)data, size);
	auto_nhc_import struct nhc_import import = { 0 };
	auto_config struct config *config = NULL;
	struct config_error error;

	if (size > NHC_MAX_LINES || has_repetition(text))
		return 0;

	int rc = nhc_import(text, strlen(text), &import, &error);
	assert(rc == 0);
	rc = config_from_text("translation", import.text, &config, &error);
	assert(rc == 0);

	/* No text of the file may get out of its comment or its quotes. */
	assert(config->action_count == 0 && config->mode == CONFIG_REPORT);
	assert(config->check_count == 0 || import.translated > 0);
	for (size_t i = 0; i < json_array_size(import.untranslated); i++) {
		const json_t *left = json_array_get(import.untranslated, i);

		assert(json_integer_value(json_object_get(left, "line")) > 0);
		assert(json_string_length(json_object_get(left, "reason")) > 0);
	}
	return 0;
}
