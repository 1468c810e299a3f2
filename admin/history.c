/* tidynode history: show what the event log says was done. */
#include <errno.h>
#include <string.h>

#include "admin/command.h"
#include "admin/history/log_reader.h"
#include "admin/history/rows.h"
#include "report/event.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/units.h"

/* The table is printed in parts of about this size, so memory does not grow with the log. */
enum {
	PART_CELLS = 6000
};

struct history {
	struct log_filter filter;
	bool json;
	struct table table;
	size_t matches;
};

static int show_event(struct history *history, const json_t *event)
{
	if (!history->json) {
		history_rows_add(&history->table, event);
		return history->table.count < PART_CELLS ? 0 : table_print(&history->table);
	}

	auto_free char *text =
		json_dumps(event, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
	if (!text)
		return -ENOMEM;
	printf("%s\n%s", history->matches > 0 ? "," : "", text);
	return 0;
}

/* Returns 0 at the end of the file, 1 if standard output has failed, or -errno. */
static int show_matches(struct history *history, struct log_reader *reader)
{
	while (!ferror(stdout)) {
		json_auto_t *event = NULL;

		int rc = log_reader_next(reader, &history->filter, &event);
		if (rc <= 0)
			return rc;
		rc = show_event(history, event);
		history->matches++;
		if (rc < 0)
			return rc;
	}
	return 1;
}

/* Returns whether the whole file was read and shown. */
static bool show_file(struct history *history, const struct log_file *file)
{
	auto_log_reader struct log_reader reader = { 0 };

	int rc = log_reader_open(&reader, file);
	if (rc == 0)
		rc = show_matches(history, &reader);
	if (reader.damaged_lines > 0)
		log_warning("skipped %zu damaged line%s in %s", reader.damaged_lines,
			    reader.damaged_lines == 1 ? "" : "s", ESCAPED(file->name));
	if (rc < 0)
		log_error("cannot read all of %s/%s: %s", STATE_LOGS, ESCAPED(file->name),
			  rc == -EBADMSG ? "it is damaged or cut short" : strerror(-rc));
	return rc == 0;
}

static bool parse_filter(const struct invocation *invocation, struct log_filter *filter)
{
	const char *since = command_option(invocation, "since");
	int64_t since_ms = 0;

	filter->by_user = command_option(invocation, "user") != NULL;
	if (command_option(invocation, "job") && !command_job(invocation, &filter->job_id))
		return false;
	if (filter->by_user && !command_user(invocation, &filter->uid))
		return false;
	if (since && duration_parse(since, &since_ms) < 0) {
		(void)command_misused(invocation,
				      "--since '%s' is not a duration such as 12h or 7d",
				      ESCAPED(since));
		return false;
	}
	filter->since_s = since ? time(NULL) - since_ms / 1000 : 0;
	log_filter_prepare(filter);
	return true;
}

/* Say when the log begins, because the user may be looking for something older. */
static void print_no_match(const struct log_files *logs, const struct log_filter *filter)
{
	for (size_t i = 0; i < logs->count && !filter->since_s; i++) {
		if (logs->items[i].first_time[0]) {
			printf("Nothing was found in the event log, which begins on %.10s.\n",
			       ESCAPED(logs->items[i].first_time));
			return;
		}
	}
	printf("Nothing was found in the event log.\n");
}

static enum command_exit run(const struct invocation *invocation)
{
	struct history history = { .json = invocation->json, .table = history_rows_table() };
	auto_log_files struct log_files logs = {};

	if (!parse_filter(invocation, &history.filter))
		return COMMAND_MISUSED;
	int rc = log_files_open(&logs, STATE_LOGS, history.filter.since_s);
	if (rc < 0) {
		log_error("cannot read %s: %s%s", STATE_LOGS, strerror(-rc),
			  rc == -EACCES ? "; only root can read it" : "");
		return COMMAND_FAILED;
	}

	bool complete = !logs.incomplete;
	if (history.json)
		printf("[");
	for (size_t i = 0; i < logs.count; i++)
		complete &= show_file(&history, &logs.items[i]);
	complete &= table_print(&history.table) == 0;
	if (history.json)
		printf("\n]\n");
	else if (complete && !history.table.headed)
		print_no_match(&logs, &history.filter);
	return complete ? COMMAND_OK : COMMAND_FAILED;
}

const struct command history_command = {
	.name = "history",
	.synopsis = "[--job ID] [--user USER] [--since DURATION]",
	.summary = "Show what was done, or in report mode what would have been",
	.details = "It reads " EVENT_LOG " and its rotated files, oldest first.\n",
	.examples = "  tidynode history --job 812\n"
		    "  tidynode history --user alice --since 2d | grep killed\n"
		    "  tidynode history --since 1h --json | jq '.[].duration_ms'\n",
	.options = {
		{ "job", "ID", "only what was done for this job" },
		{ "user", "USER", "only what was done to this user, by name or uid" },
		{ "since", "DURATION", "only the last 30m, 12h, 7d and so on" },
	},
	.run = run,
};
