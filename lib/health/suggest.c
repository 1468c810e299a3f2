#include "health/suggest.h"

#include <errno.h>
#include <string.h>

#include "health/probe.h"
#include "sys/child.h"
#include "sys/scope.h"

enum {
	LOOK_MS = 5000
};

struct suggestion {
	struct probe probe;
	const struct check_kind *kind;
	char text[CONFIG_MAX_FILE_BYTES];
};

static int suggest_in_child(void *data)
{
	struct suggestion *suggestion = data;
	auto_fclose FILE *out = fmemopen(suggestion->text, sizeof(suggestion->text), "a");
	if (!out)
		return -errno;

	/* Whole lines only, should we be killed. */
	setlinebuf(out);
	suggestion->kind->suggest(&suggestion->probe, out);
	return 0;
}

int health_suggest(const struct config *config, char **text)
{
	struct suggestion *suggestion = shared_alloc(sizeof(*suggestion));
	if (!suggestion)
		return -ENOMEM;

	suggestion->probe = (struct probe){ .config = config, .root = "" };
	for (size_t i = 0; i < ARRAY_SIZE(check_kinds); i++) {
		suggestion->kind = check_kinds[i];
		if (!suggestion->kind->suggest)
			continue;

		int rc = child_call(suggest_in_child, suggestion, deadline_in(LOOK_MS));
		if (rc < 0)
			(void)text_append(suggestion->text, sizeof(suggestion->text),
					  "# Some checks are missing here: %s\n", strerror(-rc));
	}
	*text = strdup(suggestion->text);
	shared_free(suggestion, sizeof(*suggestion));
	return *text ? 0 : -ENOMEM;
}
