/* The one description of the sections and their keys. Parsing and printing both follow it. */
#pragma once

#include "config/types.h"

enum {
	CONFIG_ARRAY_SWEEPS,
	CONFIG_ARRAY_SCRATCH_FOLDERS,
	CONFIG_ARRAY_PRIVATE_FOLDERS,
	CONFIG_ARRAY_ACTIONS,
	CONFIG_ARRAY_CHECKS,
	CONFIG_ARRAYS,
};

enum {
	/* A unit test fails if the schema outgrows one of these. */
	CONFIG_MAX_KEYS = 40, /* in one section */
	CONFIG_MAX_SECTIONS = 40,
};

/* An array in struct config. Each of its records begins with a struct config_head. */
struct config_array {
	const char *name;
	size_t offset;
	size_t count_offset;
	size_t record_size;
	size_t capacity;
};

struct config_default {
	const char *key;
	const char *text;
};

/* A section's record is the struct that holds its values. */
struct config_section {
	const char *name;		      /* NULL for the top level */
	const struct config_key *keys;	      /* ends with an empty key */
	const struct config_key *common_keys; /* those that every check has; otherwise NULL */
	const struct config_default
		*defaults;		     /* its own for common keys, ending with {}; or NULL */
	config_validator *validate_title;    /* NULL if it takes no title */
	const struct config_section *titled; /* what it is with a title, if it can stand without */
	/* Returns what is wrong with a record that has its required keys, or NULL. Optional. */
	const char *(*validate)(const void *record);
	const struct config_array *array; /* NULL if its record is struct config itself */
	size_t enabled_offset; /* if not 0, of a bool that is set once a file has the section */
	size_t settings_size;  /* of config_check.settings */
};

extern const struct config_section config_top_level;
extern const struct config_key config_check_keys[];
extern const struct config_array config_arrays[CONFIG_ARRAYS];

/* Section number INDEX, or NULL for the one after the last. The top level is not among them. */
const struct config_section *config_section_at(size_t index);

/* The section called NAME, or NULL. */
const struct config_section *config_section_find(const char *name);

/* Key number INDEX of SECTION, or NULL past the last. */
const struct config_key *config_key_at(const struct config_section *section, size_t index);

/* The key of SECTION called NAME, or NULL. */
const struct config_key *config_key_find(const struct config_section *section, const char *name);

/* The value of the string key NAME in the record HEAD; NULL if it has no such key or no value. */
const char *config_text_of(const struct config_head *head, const char *name);

/* The records of an array. Like strchr(), config_array_at() drops the const. */
size_t config_array_count(const struct config *config, const struct config_array *array);
struct config_head *config_array_at(const struct config *config, const struct config_array *array,
				    size_t index);

/* Whether SECTION, which is in no array, is in effect. */
bool config_section_is_on(const struct config *config, const struct config_section *section);

/*
 * The sections of the health checks, ending with NULL. This library knows no kind of check, so the
 * program that links it defines this list.
 */
extern const struct config_section *const config_check_sections[];

/* The members of a check's section. The values of OWN_KEYS lie in the struct type SETTINGS. */
#define CONFIG_CHECK_SECTION(section, own_keys, settings)                         \
	.name = (section), .keys = (own_keys), .settings_size = sizeof(settings), \
	.common_keys = config_check_keys, .array = &config_arrays[CONFIG_ARRAY_CHECKS]

/* The members of one of those keys. */
#define CONFIG_CHECK_KEY(key, type, settings, field) \
	CONFIG_KEY(key, type, settings, field), .in_settings = true
