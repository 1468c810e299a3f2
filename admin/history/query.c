#include "admin/history/query.h"

#include <errno.h>
#include <string.h>

#include "sys/scope.h"
#include "sys/text.h"

void query_prepare(struct query *query)
{
	struct tm parts;

	if (query->since_s > 0 && gmtime_r(&query->since_s, &parts))
		(void)strftime(query->since, sizeof(query->since), "%FT%T", &parts);
	if (query->job_id || query->by_user)
		(void)text_format(query->digits, sizeof(query->digits), "%u",
				  query->job_id ? query->job_id : query->uid);
}

const char *query_time_in(const char *line)
{
	static const char key[] = "\"time\":\"";
	const char *found = strstr(line, key);

	return found ? found + strlen(key) : NULL;
}

/* Parsing is nearly all of the cost, and most lines need none. */
static bool cannot_match(const struct query *query, const char *line)
{
	const char *time = query->since[0] ? query_time_in(line) : NULL;

	return (time && strcmp(time, query->since) < 0) || !strstr(line, query->digits);
}

static bool has_number(const json_t *object, const char *key, json_int_t number)
{
	const json_t *value = json_object_get(object, key);

	return json_is_integer(value) && json_integer_value(value) == number;
}

/* The age scope removes many users' files in one event. Its totals are then not this user's. */
static bool narrow_to_user(json_t *event, uid_t uid)
{
	json_t *items = json_object_get(event, "items");

	for (size_t i = json_array_size(items); i-- > 0;)
		if (!has_number(json_array_get(items, i), "uid", uid))
			(void)json_array_remove(items, i);
	(void)json_object_del(event, "removed");
	(void)json_object_del(event, "bytes");
	return json_array_size(items) > 0;
}

int query_match(const struct query *query, const char *line, size_t length, json_t **event)
{
	if (length == 0 || cannot_match(query, line))
		return 0;

	json_auto_t *parsed = json_loadb(line, length, 0, NULL);
	const char *time = json_string_value(json_object_get(parsed, "time"));
	if (!time)
		return -EBADMSG;

	if (strcmp(time, query->since) < 0)
		return 0;
	if (query->job_id && !has_number(parsed, "job", query->job_id))
		return 0;
	if (query->by_user && !has_number(parsed, "uid", query->uid) &&
	    !narrow_to_user(parsed, query->uid))
		return 0;
	*event = take_pointer(parsed);
	return 1;
}
