#include "config/schema.h"

#include <string.h>

const struct config_section *config_section_find(const char *name)
{
	for (size_t i = 1; i < CONFIG_SECTIONS; i++)
		if (strcmp(config_sections[i].name, name) == 0)
			return &config_sections[i];
	return NULL;
}

const struct config_key *config_key_at(const struct config_section *section, size_t index)
{
	const struct config_key *const tables[] = { section->keys, section->shared_keys, NULL };

	for (size_t i = 0; tables[i]; i++)
		for (const struct config_key *key = tables[i]; key->name; key++)
			if (index-- == 0)
				return key;
	return NULL;
}

const struct config_key *config_key_find(const struct config_section *section, const char *name)
{
	const struct config_key *key = NULL;

	for (size_t i = 0; (key = config_key_at(section, i)); i++)
		if (strcmp(key->name, name) == 0)
			break;
	return key;
}

size_t config_array_count(const struct config *config, const struct config_array *array)
{
	return *(const size_t *)((const char *)config + array->count_offset);
}

struct config_head *config_array_at(const struct config *config, const struct config_array *array,
				    size_t index)
{
	return (struct config_head *)((char *)config + array->offset + index * array->record_size);
}

bool config_section_is_on(const struct config *config, const struct config_section *section)
{
	return !section->enabled_offset || *((const bool *)config + section->enabled_offset);
}

bool config_key_is_list(const struct config_key *key)
{
	return key->type == CONFIG_LIST || key->type == CONFIG_FLAGS;
}

bool config_field_is_set(const struct config_key *key, const void *record)
{
	const void *field = (const char *)record + key->offset;
	const struct config_amount *amount = field;

	switch (key->type) {
	case CONFIG_BOOL:
		return *(const bool *)field;
	case CONFIG_CHOICE:
	case CONFIG_FLAGS:
	case CONFIG_NUMBER:
		return *(const unsigned *)field != 0;
	case CONFIG_DURATION:
	case CONFIG_AGE:
	case CONFIG_SIZE:
		return *(const uint64_t *)field != 0;
	case CONFIG_SIZE_SHARE:
	case CONFIG_NUMBER_SHARE:
		return amount->absolute != 0 || amount->basis_points != 0;
	case CONFIG_STRING:
		return *(const char *const *)field != NULL;
	case CONFIG_LIST:
		break;
	}
	return ((const struct config_list *)field)->count > 0;
}
