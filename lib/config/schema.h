/* The one description of every section and key, which parsing, printing and JSON all follow. */
#pragma once

#include "config/config.h"

/* Each is followed by the type of its field. */
enum config_type {
	CONFIG_BOOL,	     /* bool */
	CONFIG_CHOICE,	     /* an enum */
	CONFIG_FLAGS,	     /* unsigned, written as a list of choices */
	CONFIG_NUMBER,	     /* unsigned */
	CONFIG_DURATION,     /* int64_t, milliseconds */
	CONFIG_AGE,	     /* the same, or CONFIG_NEVER */
	CONFIG_SIZE,	     /* uint64_t, bytes */
	CONFIG_SIZE_SHARE,   /* struct config_amount */
	CONFIG_NUMBER_SHARE, /* struct config_amount */
	CONFIG_STRING,	     /* const char * */
	CONFIG_LIST,	     /* struct config_list */
};

/* Tidies TEXT in place, then returns what is wrong with it, or NULL. */
typedef const char *config_vet(char *text);

struct config_choice {
	const char *name;
	unsigned value;
};

struct config_key {
	const char *name;
	size_t offset;	     /* of the field, in the section's record */
	const char *initial; /* the default; a list's items have spaces between them */
	const struct config_choice *choices;
	config_vet *vet; /* for a string, or each item of a list */
	int most_items;	 /* of a list; 0 for CONFIG_MAX_LIST_ITEMS */
	enum config_type type;
	bool required;
	bool positive;	 /* 0 is refused */
	bool needs_unit; /* a bare number could be meant as minutes or days */
};

/* An array in struct config, whose records begin with a struct config_head. */
struct config_array {
	const char *name;
	size_t offset;
	size_t count_offset;
	size_t record_size;
	size_t capacity;
};

struct config_section {
	const char *name; /* NULL for the top level */
	const struct config_key *keys;
	const struct config_key *shared_keys; /* those of every check */
	config_vet *vet_title;		      /* NULL if it takes no title */
	const struct config_array *array;     /* NULL if its record is struct config itself */
	size_t enabled_offset;		      /* if not 0, it is off until a file names it */
	enum config_check_kind kind;
};

enum {
	CONFIG_ARRAYS = 3,
	CONFIG_SECTIONS = 20,
	CONFIG_MAX_KEYS = 16, /* in one section */
};

extern const struct config_array config_arrays[CONFIG_ARRAYS];

/* The top level comes first. */
extern const struct config_section config_sections[CONFIG_SECTIONS];

/* The section called NAME, or NULL. */
const struct config_section *config_section_find(const char *name);

/* Key number INDEX of SECTION, or NULL past the last. */
const struct config_key *config_key_at(const struct config_section *section, size_t index);

/* The key of SECTION called NAME, or NULL. */
const struct config_key *config_key_find(const struct config_section *section, const char *name);

/* The array's records. Like strchr(), these leave it to the caller to respect const. */
size_t config_array_count(const struct config *config, const struct config_array *array);
struct config_head *config_array_at(const struct config *config, const struct config_array *array,
				    size_t index);

/* Whether a SECTION that is in no array is in effect. */
bool config_section_is_on(const struct config *config, const struct config_section *section);

/* Whether KEY is written as a list. */
bool config_key_is_list(const struct config_key *key);

/* Whether KEY's field in RECORD is other than 0, NULL or empty. */
bool config_field_is_set(const struct config_key *key, const void *record);
