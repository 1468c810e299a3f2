#include "admin/history/summary.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#include "admin/history/fields.h"
#include "admin/history/services.h"
#include "report/event.h"
#include "sys/scope.h"

static const struct tally_sums once = { .count = 1 };

/* One event, while it is being added. */
struct addition {
	struct summary *summary;
	const json_t *event;
	const char *node;
	bool report_mode;
	bool has_user;		  /* an event of the age scope or of the reaper has none */
	bool is_cut[SWEEP_KINDS]; /* it names only some of that kind */
};

static void add(const struct addition *addition, enum summary_part part, const char *name,
		const char *example, struct tally_sums sums)
{
	struct summary *summary = addition->summary;
	struct tally_row *row = tally_add(&summary->parts[part], name, example, sums);

	if (sums.count > 0 && (seen_is_new(&summary->rows_on_nodes,
					   TEXT("%s %d %s", addition->node, part, row->name)) ||
			       row->nodes == 0))
		row->nodes = MIN(row->nodes + 1, summary->nodes);
}

/* How much of AMOUNT is not counted yet. What really went is new again if it comes back. */
static uint64_t not_yet_counted(const struct addition *addition, const char *key, uint64_t amount)
{
	uint64_t *counted = seen_number(&addition->summary->things, key);
	uint64_t more = amount > *counted ? amount - *counted : 0;

	*counted = addition->report_mode ? *counted + more : 0;
	return more;
}

/* Copy at most LENGTH bytes of TEXT, with "*" for each number. Returns PATTERN. */
static char *without_numbers(char pattern[static TEXT_MAX], const char *text, size_t length)
{
	size_t used = 0;

	for (size_t i = 0; i < length && text[i] && used < TEXT_MAX - 1; i++)
		if (!isdigit((unsigned char)text[i]))
			pattern[used++] = text[i];
		else if (!isdigit((unsigned char)text[i + 1]))
			pattern[used++] = '*';
	pattern[used] = '\0';
	return pattern;
}

/* The length of the part of PATH that is likely a configured folder, such as /tmp or /dev/shm. */
static size_t top_folder_length(const char *path)
{
	static const char *const parents[] = { "/dev/",	    "/mnt/",	   "/run/",	 "/var/",
					       "/var/lib/", "/var/cache/", "/var/spool/" };
	size_t length = strspn(path, "/");

	for (size_t i = 0; i < ARRAY_SIZE(parents); i++)
		if (text_after(path, parents[i]))
			length = strlen(parents[i]);
	return length + strcspn(path + length, "/");
}

static void add_path(const struct addition *addition, const char *path, struct tally_sums sums)
{
	size_t top = top_folder_length(path);
	size_t entry = path[top] ? top + 1 + strcspn(path + top + 1, "/") : top;
	char pattern[TEXT_MAX];

	add(addition, PART_FOLDERS, TEXT("%.*s", (int)top, path), "", sums);
	add(addition, PART_ENTRIES, without_numbers(pattern, path, entry), "", sums);
}

/* OWNED is the event, or one of its items. */
static void add_to_user(const struct addition *addition, const json_t *owned,
			struct tally_sums sums)
{
	add(addition, PART_USERS, TEXT("%" PRIu64, number_at(owned, "uid")),
	    text_at(addition->event, "user"), sums);
}

static void add_suggestion(const struct addition *addition, const json_t *item, bool is_new)
{
	const char *name = text_at(item, "name");
	const char *user = text_at(addition->event, "user");
	uint64_t uid = number_at(addition->event, "uid");
	const char *whose =
		*user ? TEXT("%s of %s", name, user) : TEXT("%s of uid %" PRIu64, name, uid);
	char glob[TALLY_NAME_SIZE];

	enum process_origin origin = services_classify(name, text_at(item, "cgroup"), glob);
	if (origin == ORIGIN_SERVICE)
		add(addition, PART_SERVICES, glob, whose, once);
	else if (origin == ORIGIN_LOGIN)
		add(addition, PART_GUESSES, "logins = keep",
		    TEXT("%s is in a login session", whose), once);
	else if (origin == ORIGIN_UNKNOWN && !is_new && uid > 0)
		add(addition, PART_GUESSES, TEXT("exempt_users += {%" PRIu64 "}", uid),
		    TEXT("%s outlives one job after another", whose), once);
}

static enum sweep_kind kind_of(const json_t *item)
{
	enum sweep_kind kind = 0;

	while (kind < SWEEP_KINDS && !text_is(item, "kind", sweep_kind_name(kind)))
		kind++;
	return kind;
}

static void add_problem(const struct addition *addition, const char *text)
{
	char pattern[TEXT_MAX];

	add(addition, PART_PROBLEMS, without_numbers(pattern, text, SIZE_MAX), text, once);
}

static void add_item(const struct addition *addition, const json_t *item)
{
	const char *name = text_at(item, "name");
	uint64_t bytes = number_at(item, "bytes");
	enum sweep_kind kind = kind_of(item);

	if (*text_at(item, "why")) {
		add_problem(addition,
			    TEXT("a %s stays: %s", text_at(item, "kind"), text_at(item, "why")));
		return;
	}
	if (kind == SWEEP_KINDS)
		return;

	/* One is added to the size, so that an empty thing is remembered too. */
	const char *key = TEXT("%s %d %" PRIu64 " %" PRIu64 " %" PRIx64, addition->node, kind,
			       number_at(item, "uid"), number_at(item, "id"), text_hash(name));
	uint64_t more = not_yet_counted(addition, key, bytes + 1);
	bool is_new = more == bytes + 1;
	if (kind == SWEEP_PROCESS)
		add_suggestion(addition, item, is_new);
	if (more == 0)
		return;

	struct tally_sums sums = { is_new, is_new && kind == SWEEP_PROCESS, more - is_new };
	if (!addition->is_cut[kind])
		add(addition, PART_KINDS, event_count_name(kind), "", sums);
	if (!addition->is_cut[kind] || !addition->has_user)
		add_to_user(addition, addition->has_user ? addition->event : item, sums);
	if (kind == SWEEP_PROCESS)
		add(addition, PART_PROCESSES, name, text_at(item, "cgroup"), sums);
	else if (kind >= SWEEP_FILE)
		add_path(addition, name, sums);
}

/*
 * An event names a limited number of each kind, and not the same ones each time. Where it names
 * only some, its total counts, as far as that is above the user's earlier totals on the node.
 */
static void add_total_of_kind(struct addition *addition, enum sweep_kind kind,
			      struct tally_sums total, uint64_t named)
{
	const char *key =
		TEXT("%s %d %" PRIu64, addition->node, kind, number_at(addition->event, "uid"));
	struct tally_sums sums = { .count = not_yet_counted(addition, key, total.count) };

	sums.processes = kind == SWEEP_PROCESS ? sums.count : 0;
	sums.bytes = not_yet_counted(addition, TEXT("%s bytes", key), total.bytes);
	addition->is_cut[kind] = total.count > named;
	if (!addition->is_cut[kind])
		return;

	addition->summary->has_unnamed = true;
	add(addition, PART_KINDS, event_count_name(kind), "", sums);
	if (addition->has_user)
		add_to_user(addition, addition->event, sums);
}

static void add_totals_of_kinds(struct addition *addition, const json_t *items)
{
	const json_t *removed = json_object_get(addition->event, "removed");
	struct tally_sums named[SWEEP_KINDS + 1] = { 0 };
	uint64_t unnamed_bytes = number_at(addition->event, "bytes");

	for (size_t i = 0; i < json_array_size(items); i++) {
		const json_t *item = json_array_get(items, i);
		enum sweep_kind kind = *text_at(item, "why") ? SWEEP_KINDS : kind_of(item);
		uint64_t bytes = kind == SWEEP_KINDS ? 0 : number_at(item, "bytes");

		named[kind].count++;
		named[kind].bytes += bytes;
		unnamed_bytes -= MIN(unnamed_bytes, bytes);
	}
	for (enum sweep_kind kind = 0; kind < SWEEP_KINDS; kind++) {
		struct tally_sums total = {
			.count = number_at(removed, event_count_name(kind)),
			.bytes = named[kind].bytes + (kind == SWEEP_FILE ? unnamed_bytes : 0),
		};

		if (total.count > 0)
			add_total_of_kind(addition, kind, total, named[kind].count);
	}
}

/* In report mode a hook has no drain in its event. A check with a fault shows that it would. */
static void add_checks_and_drain(const struct addition *addition)
{
	const json_t *checks = json_object_get(addition->event, "checks");
	const json_t *drain = json_object_get(addition->event, "drain");
	char reason[TEXT_MAX] = "";

	for (size_t i = 0; i < json_array_size(checks); i++) {
		const json_t *check = json_array_get(checks, i);
		const char *name = text_at(check, "check");

		if (!text_is(check, "verdict", "warning") && !text_is(check, "verdict", "fault"))
			continue;
		add(addition, PART_CHECKS, TEXT("%s %s", addition->node, name),
		    text_at(check, "text"), once);
		if (addition->report_mode && text_is(check, "verdict", "fault"))
			(void)text_printed(reason, "tidynode: %s: %s", name,
					   text_at(check, "text"));
	}
	if (text_is(drain, "action", "undelivered") ||
	    (text_is(drain, "action", "drained") &&
	     json_is_true(json_object_get(drain, "changed"))))
		(void)text_copy(reason, sizeof(reason), text_at(drain, "reason"));
	if (reason[0])
		add(addition, PART_DRAINS, addition->node, reason, once);
}

static void add_problems(const struct addition *addition)
{
	const json_t *problems = json_object_get(addition->event, "problems");
	const json_t *scopes = json_object_get(addition->event, "scopes");

	for (size_t i = 0; i < json_array_size(problems); i++)
		add_problem(addition, json_string_value(json_array_get(problems, i)) ?: "");
	for (enum event_scope scope = 0; scope < SCOPE_COUNT; scope++) {
		const json_t *outcome = json_object_get(scopes, event_scope_name(scope));

		if (text_is(outcome, "result", "owed"))
			add_problem(addition,
				    TEXT("the %s scope is owed: %s", event_scope_name(scope),
					 text_at(outcome, "why")));
	}
}

static void count_event(const struct addition *addition)
{
	struct summary *summary = addition->summary;
	const char *time = text_at(addition->event, "time");

	if (summary->events++ == 0 || strcmp(time, summary->first_time) < 0)
		(void)text_escape(summary->first_time, sizeof(summary->first_time), time);
	if (strcmp(time, summary->last_time) > 0)
		(void)text_escape(summary->last_time, sizeof(summary->last_time), time);
	summary->report_events += addition->report_mode;
	summary->epilogs += text_is(addition->event, "program", "epilog");
	summary->nodes += seen_is_new(&summary->nodes_seen, addition->node);
}

void summary_add(struct summary *summary, const json_t *event)
{
	const json_t *items = json_object_get(event, "items");
	struct addition addition = { summary, event, text_at(event, "node"),
				     .report_mode = text_is(event, "mode", "report"),
				     .has_user = json_object_get(event, "uid") != NULL };

	count_event(&addition);
	/* This keeps the user's name, for the events that know them only by uid. */
	if (*text_at(event, "user"))
		add_to_user(&addition, event, (struct tally_sums){ 0 });

	add_totals_of_kinds(&addition, items);
	for (size_t i = 0; i < json_array_size(items); i++)
		add_item(&addition, json_array_get(items, i));
	add_checks_and_drain(&addition);
	add_problems(&addition);
}

bool summary_finish(struct summary *summary)
{
	for (enum summary_part part = 0; part < PART_COUNT; part++)
		tally_keep_highest(&summary->parts[part], TALLY_ROWS);
	return !summary->things.has_forgotten && !summary->rows_on_nodes.has_forgotten;
}
