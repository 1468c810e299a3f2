/* The fields of an event that was read from a log. Any may be missing, or of another type. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline const char *text_at(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

static inline bool text_is(const json_t *object, const char *key, const char *text)
{
	return strcmp(text_at(object, key), text) == 0;
}

/* 0 unless it is a positive whole number. */
static inline uint64_t number_at(const json_t *object, const char *key)
{
	json_int_t number = json_integer_value(json_object_get(object, key));

	return number > 0 ? (uint64_t)number : 0;
}
