#include "state/variables.h"

#include <string.h>

#include "state/state.h"

#define SUBFOLDER "variables"

enum {
	SHORT_BYTES = 512,
	OVERHEAD_BYTES = 32, /* of a line's key and of the record's last line */
};

/* The user chooses a job's comment, paths and SPANK_ variables, and must not crowd out the rest. */
static bool comes_first(const char *variable)
{
	return strlen(variable) <= SHORT_BYTES && !text_after(variable, "SPANK_");
}

/* Escaping can double the length of a value. */
static void put_if_room(struct record *record, const char *variable)
{
	if (record->length + 2 * strlen(variable) + OVERHEAD_BYTES < RECORD_MAX)
		record_put(record, "variable", variable);
}

int variables_store(const char *key, char *const variables[])
{
	struct record record;

	record_start(&record, SUBFOLDER, STATE_LASTING_VERSION);
	for (char *const *variable = variables; *variable; variable++)
		if (comes_first(*variable))
			put_if_room(&record, *variable);
	for (char *const *variable = variables; *variable; variable++)
		if (!comes_first(*variable))
			put_if_room(&record, *variable);
	return state_store_lasting(SUBFOLDER, key, &record);
}

int variables_load(const char *key, struct strings *variables)
{
	struct record record;
	int rc = state_load_lasting(SUBFOLDER, key, &record);

	for (const char *entry = NULL;
	     rc == 0 && (entry = record_next(&record, "variable", entry));)
		rc = strings_add(variables, entry);
	return rc ?: strings_add(variables, NULL);
}

int variables_remove(const char *key)
{
	return state_remove_lasting(SUBFOLDER, key);
}
