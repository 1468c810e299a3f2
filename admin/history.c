/* tidynode history */
#include <errno.h>
#include <string.h>

#include "admin/command.h"
#include "admin/history/lines.h"
#include "admin/history/logs.h"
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
	struct query query;
	bool json;
	struct table table;
	size_t matches;
	size_t damaged;
};

static int show(struct history *history, const json_t *event)
{
	if (!history->json) {
		rows_add(&history->table, event);
		return history->table.count < PART_CELLS ? 0 : table_print(&history->table);
	}

	auto_free char *text =
		json_dumps(event, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
	if (!text)
		return -ENOMEM;
	printf("%s\n%s", history->matches > 0 ? "," : "", text);
	return 0;
}

static int take_line(const char *line, size_t length, void *data)
{
	struct history *history = data;
	json_auto_t *event = NULL;

	int rc = line ? query_match(&history->query, line, length, &event) : -EBADMSG;
	history->damaged += rc < 0;
	if (rc <= 0)
		return 0;

	rc = show(history, event);
	history->matches++;
	return rc < 0 ? rc : ferror(stdout);
}

/* Returns whether all of it was read. */
static bool read_log(struct history *history, const struct log_file *file)
{
	history->damaged = 0;
	int rc = lines_each(file->fd, take_line, history);

	if (history->damaged > 0)
		log_warning("passed over %zu damaged line%s in %s", history->damaged,
			    history->damaged == 1 ? "" : "s", ESCAPED(file->name));
	if (rc < 0)
		log_error("cannot read all of %s/%s: %s", STATE_LOGS, ESCAPED(file->name),
			  rc == -EBADMSG ? "it is damaged or cut short" : strerror(-rc));
	return rc == 0;
}

static bool read_query(const struct invocation *invocation, struct query *query)
{
	const char *since = command_option(invocation, "since");
	int64_t since_ms = 0;

	query->by_user = command_option(invocation, "user") != NULL;
	if (command_option(invocation, "job") && !command_job(invocation, &query->job_id))
		return false;
	if (query->by_user && !command_user(invocation, &query->uid))
		return false;
	if (since && duration_parse(since, &since_ms) < 0) {
		(void)command_misused(invocation,
				      "--since '%s' is not a duration such as 12h or 7d",
				      ESCAPED(since));
		return false;
	}
	query->since_s = since ? time(NULL) - since_ms / 1000 : 0;
	query_prepare(query);
	return true;
}

/* "Nothing" is an answer only for the time that the log covers. */
static void print_nothing(const struct logs *logs, const struct query *query)
{
	for (size_t i = 0; i < logs->count && !query->since_s; i++) {
		if (logs->files[i].first_time[0]) {
			printf("Nothing is on record; the log begins on %.10s.\n",
			       ESCAPED(logs->files[i].first_time));
			return;
		}
	}
	printf("Nothing is on record.\n");
}

static enum command_exit run(const struct invocation *invocation)
{
	struct history history = { .json = invocation->json, .table = rows_table() };
	auto_logs struct logs logs = {};

	if (!read_query(invocation, &history.query))
		return COMMAND_MISUSED;
	int rc = logs_open(&logs, STATE_LOGS, history.query.since_s);
	if (rc < 0) {
		log_error("cannot read %s: %s%s", STATE_LOGS, strerror(-rc),
			  rc == -EACCES ? "; only root can" : "");
		return COMMAND_FAILED;
	}

	bool complete = !logs.incomplete;
	if (history.json)
		printf("[");
	for (size_t i = 0; i < logs.count; i++)
		complete &= read_log(&history, &logs.files[i]);
	complete &= table_print(&history.table) == 0;
	if (history.json)
		printf("\n]\n");
	else if (complete && !history.table.headed)
		print_nothing(&logs, &history.query);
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
