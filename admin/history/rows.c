#include "admin/history/rows.h"

#include <string.h>
#include <time.h>

#include "admin/history/fields.h"
#include "report/event.h"

/* What the rows of one event have in common. */
struct event_rows {
	struct table *table;
	const json_t *event;
	bool report_mode;
	char time[32];
	char job[24];
	char user[JOB_USER_MAX];
};

struct table history_rows_table(void)
{
	return (struct table){ .columns = {
				       { .heading = "TIME" },
				       { .heading = "JOB", .alignment = TABLE_RIGHT },
				       { .heading = "USER" },
				       { .heading = "BY" },
				       { .heading = "ACTION" },
				       { .heading = "WHAT" },
			       } };
}

/* Write the number at KEY into BUFFER, if there is one. */
static void copy_number(char *buffer, size_t size, const json_t *object, const char *key)
{
	const json_t *number = json_object_get(object, key);

	if (json_is_integer(number))
		(void)text_format(buffer, size, "%lld", json_integer_value(number));
}

static void copy_local_time(char *buffer, size_t size, const char *utc)
{
	struct tm parts = {};
	time_t seconds = strptime(utc, "%FT%T", &parts) ? timegm(&parts) : -1;

	if (seconds < 0 || !localtime_r(&seconds, &parts) ||
	    !strftime(buffer, size, "%F %T", &parts))
		(void)text_copy(buffer, size, utc);
}

static void add_row(const struct event_rows *rows, const char *user, enum colour colour,
		    const char *action, const char *what)
{
	table_cell(rows->table, COLOUR_NONE, "%s", rows->time);
	table_cell(rows->table, COLOUR_NONE, "%s", rows->job);
	table_cell(rows->table, COLOUR_NONE, "%s", user);
	table_cell(rows->table, COLOUR_NONE, "%s", text_at(rows->event, "program"));
	table_cell(rows->table, colour, "%s", action);
	table_cell(rows->table, COLOUR_NONE, "%s", what);
}

static const char *item_action(const struct event_rows *rows, const json_t *item)
{
	if (text_is(item, "outcome", "trashed"))
		return rows->report_mode ? "would trash" : "trashed";
	if (!text_is(item, "outcome", "removed"))
		return text_at(item, "outcome");
	if (text_is(item, "kind", "process"))
		return rows->report_mode ? "would kill" : "killed";
	if (text_is(item, "kind", "mount"))
		return rows->report_mode ? "would detach" : "detached";
	return rows->report_mode ? "would remove" : "removed";
}

static void add_item(const struct event_rows *rows, const json_t *item)
{
	const char *name = text_at(item, "name");
	const char *why = text_at(item, "why");
	char what[PATH_MAX * 5];
	char owner[24] = "";
	char id[24] = "";

	copy_number(id, sizeof(id), item, "id");
	(void)text_format(what, sizeof(what), "%s %s", text_at(item, "kind"), *id ? id : name);
	if (*id && *name)
		(void)text_append(what, sizeof(what), " (%s)", name);
	if (*why)
		(void)text_append(what, sizeof(what), ": %s", why);

	if (!json_equal(json_object_get(item, "uid"), json_object_get(rows->event, "uid")))
		copy_number(owner, sizeof(owner), item, "uid");
	add_row(rows, *owner ? owner : rows->user, *why ? COLOUR_BAD : COLOUR_NONE,
		item_action(rows, item), what);
}

static json_int_t count_listed(const json_t *items, enum sweep_kind kind)
{
	json_int_t count = 0;

	for (size_t i = 0; i < json_array_size(items); i++) {
		const json_t *item = json_array_get(items, i);

		count += text_is(item, "kind", sweep_kind_name(kind)) && !*text_at(item, "why");
	}
	return count;
}

/* An event lists a limited number of items of each kind, and only counts the rest. */
static void add_unlisted(const struct event_rows *rows, const json_t *items)
{
	const json_t *removed = json_object_get(rows->event, "removed");
	const char *action = rows->report_mode ? "would remove" : "removed";
	char what[96];

	if (!removed)
		add_row(rows, rows->user, COLOUR_WARNING, action,
			"perhaps more, not named in the log");
	for (enum sweep_kind kind = 0; kind < SWEEP_KINDS; kind++) {
		const char *key = event_count_name(kind);
		json_int_t count = json_integer_value(json_object_get(removed, key));
		json_int_t listed = count_listed(items, kind);

		if (count <= listed)
			continue;
		(void)text_format(what, sizeof(what), "%lld more %s, not named in the log",
				  count - listed, key);
		add_row(rows, rows->user, COLOUR_WARNING, action, what);
	}
}

static void add_scopes(const struct event_rows *rows)
{
	const json_t *scopes = json_object_get(rows->event, "scopes");
	char what[EVENT_TEXT_MAX + 32];

	for (enum event_scope scope = 0; scope < SCOPE_COUNT; scope++) {
		const json_t *outcome = json_object_get(scopes, event_scope_name(scope));
		bool owed = text_is(outcome, "result", "owed");

		/* The idle and age scopes are skipped after most jobs, so that is not shown. */
		if (!owed && !(scope <= SCOPE_USER && text_is(outcome, "result", "skipped")))
			continue;
		(void)text_format(what, sizeof(what), "%s scope: %s", event_scope_name(scope),
				  text_at(outcome, "why"));
		add_row(rows, rows->user, owed ? COLOUR_WARNING : COLOUR_NONE,
			text_at(outcome, "result"), what);
	}
}

static void add_actions(const struct event_rows *rows)
{
	const json_t *actions = json_object_get(rows->event, "actions");

	for (size_t i = 0; i < json_array_size(actions); i++)
		add_row(rows, rows->user, COLOUR_NONE, rows->report_mode ? "would run" : "ran",
			TEXT("action %s", json_string_value(json_array_get(actions, i)) ?: ""));
}

static void add_drain(const struct event_rows *rows)
{
	const json_t *drain = json_object_get(rows->event, "drain");

	if (!json_is_true(json_object_get(drain, "changed")))
		return;
	if (text_is(drain, "action", "drained"))
		add_row(rows, rows->user, COLOUR_BAD, rows->report_mode ? "would drain" : "drained",
			text_at(drain, "reason"));
	else if (text_is(drain, "action", "resumed"))
		add_row(rows, rows->user, COLOUR_GOOD,
			rows->report_mode ? "would resume" : "resumed", text_at(drain, "reason"));
	else if (text_is(drain, "action", "kept"))
		add_row(rows, rows->user, COLOUR_WARNING, "not resumed", text_at(drain, "detail"));
}

/* The problems include the health checks that failed. */
static void add_problems(const struct event_rows *rows)
{
	const json_t *problems = json_object_get(rows->event, "problems");

	for (size_t i = 0; i < json_array_size(problems); i++) {
		const char *problem = json_string_value(json_array_get(problems, i));

		add_row(rows, rows->user, COLOUR_WARNING, "noted", problem ? problem : "");
	}
}

void history_rows_add(struct table *table, const json_t *event)
{
	struct event_rows rows = { table, event, text_is(event, "mode", "report"), "", "-", "-" };
	const json_t *items = json_object_get(event, "items");
	size_t cells_before = table->count;

	copy_local_time(rows.time, sizeof(rows.time), text_at(event, "time"));
	copy_number(rows.job, sizeof(rows.job), event, "job");
	copy_number(rows.user, sizeof(rows.user), event, "uid");
	if (*text_at(event, "user"))
		(void)text_copy(rows.user, sizeof(rows.user), text_at(event, "user"));

	for (size_t i = 0; i < json_array_size(items); i++)
		add_item(&rows, json_array_get(items, i));
	if (json_is_false(json_object_get(event, "items_complete")))
		add_unlisted(&rows, items);
	if (table->count == cells_before && text_is(event, "program", "epilog"))
		add_row(&rows, rows.user, COLOUR_NONE,
			rows.report_mode ? "would remove" : "removed", "nothing");
	add_scopes(&rows);
	add_actions(&rows);
	add_problems(&rows);
	add_drain(&rows);
}
