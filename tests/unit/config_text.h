/* Configurations from text, for the tests. */
#pragma once

#include <criterion/criterion.h>
#include <string.h>

#include "config/schema.h"
#include "sys/scope.h"

static inline struct config *accepted(const char *text)
{
	struct config *config = NULL;
	struct config_error error;

	cr_assert_eq(config_from_text("test", text, &config, &error), 0, "%s\n%s", text,
		     error.text);
	return config;
}

/* The value that CHECK has for its key NAME. */
static inline void *setting_of(const struct config_check *check, const char *name)
{
	return config_field_of(config_key_find(check->head.section, name), check).value;
}
#define SETTING(check, name, type) (*(type *)setting_of(check, name))

static inline void expect_same(const char *text, const char *plain)
{
	auto_config struct config *one = accepted(text);
	auto_config struct config *other = accepted(plain);
	auto_free char *printed = config_to_text(one);
	auto_free char *expected = config_to_text(other);

	cr_expect(strcmp(printed, expected) == 0, "%s\nis not read as\n%s", text, plain);
}

static inline void expect_refused(const char *text, unsigned line, const char *cause)
{
	auto_config struct config *config = NULL;
	struct config_error error;

	cr_expect_lt(config_from_text("test", text, &config, &error), 0, "accepted: %.200s", text);
	cr_expect_null(config);
	cr_expect(error.line == line && strstr(error.cause, cause), "%.200s\ngave %s", text,
		  error.text);
}
