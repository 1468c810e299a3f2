#include "check/suggest.h"

#include <errno.h>
#include <string.h>

#include "check/kind.h"
#include "sys/child.h"
#include "sys/scope.h"

enum {
	SUGGEST_MS = 5000
};

/* Shared with the child that writes the suggestions of one kind. */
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

	/* If this child is killed, it leaves only whole lines. */
	setlinebuf(out);
	suggestion->kind->suggest(&suggestion->probe, out);
	return 0;
}

int suggest_checks(const struct config *config, char **text)
{
	struct suggestion *suggestion = shared_alloc(sizeof(*suggestion));
	if (!suggestion)
		return -ENOMEM;

	suggestion->probe = (struct probe){ .config = config, .root = "" };
	for (size_t i = 0; config_check_sections[i]; i++) {
		suggestion->kind = check_kind_of(config_check_sections[i]);
		if (!suggestion->kind->suggest)
			continue;

		int rc = child_call(suggest_in_child, suggestion, deadline_in(SUGGEST_MS));
		if (rc < 0)
			(void)text_append(suggestion->text, sizeof(suggestion->text),
					  "# Some checks are missing here: %s\n", strerror(-rc));
	}
	*text = strdup(suggestion->text);
	shared_free(suggestion, sizeof(*suggestion));
	return *text ? 0 : -ENOMEM;
}
