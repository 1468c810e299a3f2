/* Any text is refused with a place and a cause, or is printed as text that reads back the same. */
#include "config/config.h"

#include <assert.h>
#include <fnmatch.h>
#include <jansson.h>
#include <string.h>

#include "sys/scope.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = strndup((const char *)data, size);
	auto_config struct config *config = NULL;
	auto_config struct config *again = NULL;
	struct config_error error;

	/* glibc takes minutes to compile some repetitions, such as a{999}{999}. */
	const char *pattern = strcasestr(text, "matches");
	if ((pattern && strpbrk(pattern, "{+")) ||
	    fnmatch("*/*@({[0-9,]|+*+)*/*", text, FNM_EXTMATCH) == 0)
		return 0;

	if (config_from_text("fuzz", text, &config, &error) < 0) {
		assert(error.line > 0 && error.cause[0]);
		return 0;
	}

	auto_free char *printed = config_to_text(config);
	int rc = config_from_text("printed", printed, &again, &error);
	assert(rc == 0);

	json_auto_t *before = config_to_json(config);
	json_auto_t *after = config_to_json(again);
	assert(json_equal(before, after));
	return 0;
}
