#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "evict/description.h"
#include "evict/pattern.h"
#include "sys/log.h"
#include "sys/scope.h"

static void expand(const char *pattern, const struct invocation *invocation)
{
	char path[PATH_MAX];

	if (!pattern)
		return;
	assert(!pattern_error(pattern, 0));
	if (pattern_expand(path, pattern, invocation, PATTERN_GLOB | PATTERN_IN_FOLDER) == 0)
		assert(path[strspn(path, "{")] == '/');
}

/* The text serves as the application's input file too. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *words[] = { "gmx", "mdrun", "-deffnm", "a[1]", "--prefix=b", "-cpo" };
	auto_free char *text = strndup((const char *)data, size);
	const struct invocation invocation = { .arguments = { words, ARRAY_SIZE(words) },
					       .folder = "/work",
					       .input = text };
	struct description description;

	log_setup("fuzzer", 0, LOG_LEVEL_ERROR);
	if (description_parse(&description, "fuzzed.app", text) == 0) {
		struct evict_options options = evict_options_default(PROGRAM_EVICT);

		evict_options_merge(&options, &description.keys);
		assert(!evict_options_conflict(&options));
		(void)description_matches(&description, words[0], words, ARRAY_SIZE(words));
		for (const char *const *file = options.checkpoint_files; *file; file++)
			expand(*file, &invocation);
		expand(options.stop_file, &invocation);
		expand(options.finished_file, &invocation);
	}
	description_free(&description);
	return 0;
}
