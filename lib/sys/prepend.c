#include "sys/prepend.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "sys/record.h"
#include "sys/text.h"

struct arguments {
	struct record record;
	char *vector[];
};

static int read_variable(struct record *record, const char *text)
{
	if (text_copy(record->text, sizeof(record->text), text) < 0)
		return -EFBIG;
	record->length = strlen(text);
	return record_parse(record, PREPEND_KIND, PREPEND_VERSION);
}

int prepend_arguments(int *argc, char ***argv)
{
	const char *text = getenv(PREPEND_VARIABLE);
	if (!text || *argc < 1)
		return 0;

	size_t most = (size_t)*argc + strlen(text) / strlen(PREPEND_KEY) + 1;
	struct arguments *all = calloc(1, sizeof(*all) + most * sizeof(char *));
	int rc = all ? read_variable(&all->record, text) : -ENOMEM;
	if (rc < 0) {
		free(all);
		return rc;
	}

	int count = 0;
	all->vector[count++] = (*argv)[0];
	for (const char *word = NULL; (word = record_next(&all->record, PREPEND_KEY, word));)
		all->vector[count++] = (char *)word;
	for (int i = 1; i < *argc; i++)
		all->vector[count++] = (*argv)[i];
	*argc = count;
	*argv = all->vector;
	return unsetenv(PREPEND_VARIABLE) < 0 ? -errno : 0;
}
