#include "drain/store.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "ledger/state.h"
#include "sys/text.h"

enum {
	READABLE_BYTES = 80
};

#define LASTING(shelf) TEXT(STATE_LASTING "/%s", (shelf))
#define SPARE(shelf) TEXT(STATE_RUNTIME "/%s", (shelf))

char *store_file_name(char buffer[static NAME_MAX + 1], const char *key)
{
	(void)text_copy(buffer, READABLE_BYTES, key);
	for (char *at = buffer; *at; at++)
		if (!isalnum((unsigned char)*at) && (*at != '.' || at == buffer))
			*at = '_';
	if (strcmp(buffer, key) != 0)
		(void)text_append(buffer, NAME_MAX + 1, "-%016" PRIx64, text_hash(key));
	return buffer;
}

int store_load(const char *shelf, const char *key, struct record *record)
{
	const char *name = STORE_FILE_NAME(key);
	int rc = state_load(SPARE(shelf), name, shelf, STORE_VERSION, record);

	if (rc == -ENOENT)
		rc = state_load(LASTING(shelf), name, shelf, STORE_VERSION, record);
	return rc < 0 ? rc : 0;
}

int store_save(const char *shelf, const char *key, const struct record *record)
{
	const char *name = STORE_FILE_NAME(key);
	struct record copy = *record; /* storing finishes a record */

	if (state_store(LASTING(shelf), name, &copy, FILE_DURABLE) == 0)
		return state_remove(SPARE(shelf), name);
	copy = *record;
	return state_store(SPARE(shelf), name, &copy, FILE_CACHED);
}

int store_remove(const char *shelf, const char *key)
{
	const char *name = STORE_FILE_NAME(key);
	int spare = state_remove(SPARE(shelf), name);

	return state_remove(LASTING(shelf), name) ?: spare;
}

int store_each(const char *shelf, int (*visit)(int dir_fd, const char *name, void *data),
	       void *data)
{
	int spare = state_each(SPARE(shelf), visit, data);

	return state_each(LASTING(shelf), visit, data) ?: spare;
}
