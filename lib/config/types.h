/* Keys and the types of their values: how each type is read, printed and given as JSON. */
#pragma once

#include <stdio.h>

#include "config/config.h"

/* The comments give the C type of the field. */
enum config_type {
	CONFIG_BOOL,		  /* bool */
	CONFIG_CHOICE,		  /* an enum */
	CONFIG_FLAGS,		  /* unsigned; written as a list of choices */
	CONFIG_NUMBER,		  /* unsigned */
	CONFIG_DURATION,	  /* int64_t, in milliseconds */
	CONFIG_AGE,		  /* the same, or CONFIG_NEVER */
	CONFIG_SIZE,		  /* uint64_t, in bytes */
	CONFIG_SIZE_OR_PERCENT,	  /* struct config_amount */
	CONFIG_NUMBER_OR_PERCENT, /* struct config_amount */
	CONFIG_STRING,		  /* const char * */
	CONFIG_LIST,		  /* struct config_list */
};

/* Returns what is wrong with TEXT, or NULL. It may first normalise TEXT in place. */
typedef const char *config_validator(char *text);

struct config_choice {
	const char *name;
	unsigned value;
};

struct config_key {
	const char *name;
	size_t offset;		  /* of the field in the section's struct */
	const char *default_text; /* the items of a list are separated by spaces */
	const struct config_choice *choices;
	config_validator *validate; /* for a string, or for each item of a list */
	int max_items;		    /* of a list; 0 means CONFIG_MAX_LIST_ITEMS */
	enum config_type type;
	bool in_settings; /* OFFSET is in config_check.settings instead */
	bool required;
	bool positive;	 /* 0 is refused */
	bool needs_unit; /* a bare number is refused, since it could mean minutes or days */
};

/* The members of a config_key whose value is FIELD of the struct type OWNER. */
#define CONFIG_KEY(key, key_type, owner, field) \
	.name = (key), .type = CONFIG_##key_type, .offset = offsetof(owner, field)

/* The value that a key has in one section. */
struct config_field {
	const struct config_key *key;
	void *value;
};

/* A field that is being set, and the line that an error names. */
struct config_target {
	struct config_field field;
	struct config *config;
	unsigned line;
	struct config_error *error;
};

/* A function that takes a target returns 0, or -errno with the target's error filled. */
struct config_type_ops {
	/* Set the field to TEXT, or add TEXT to it if it is a list. */
	int (*parse)(const struct config_target *target, const char *text);
	/* Whether the field is other than 0, NULL or empty. */
	bool (*is_set)(struct config_field field);
	/* Print the value so that it reads back the same. A list is printed without its braces. */
	void (*print)(FILE *out, struct config_field field);
	/* Returns a jansson value that the caller owns, or NULL. */
	struct json_t *(*to_json)(struct config_field field);
	/* Empty the list. Only the types that are written as lists have this. */
	int (*clear)(const struct config_target *target);
};

/* Indexed by enum config_type. */
extern const struct config_type_ops config_types[];

/* KEY's field in RECORD, the struct of a section. Like strchr(), it drops the const. */
struct config_field config_field_of(const struct config_key *key, const void *record);

bool config_field_is_set(struct config_field field);

/* Whether FIELD has a default or was given a value. */
bool config_field_has_value(struct config_field field);

bool config_key_is_list(const struct config_key *key);

/* Print TEXT between single quotes, so that it reads back the same. */
void config_print_quoted(FILE *out, const char *text);

/* Returns the jansson VALUE, or frees it and returns NULL if adding to it has FAILED. */
struct json_t *config_json_unless(int failed, struct json_t *value);
