/* tidynode history: show what the event log says was done. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "admin/command.h"
#include "admin/history/log_reader.h"
#include "admin/history/rows.h"
#include "admin/history/summary_print.h"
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
	struct summary *summary; /* if the events are added up, and not shown one by one */
	bool incomplete;
};

static int show_event(struct history *history, const json_t *event)
{
	if (history->summary) {
		summary_add(history->summary, event);
		return 0;
	}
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

static const char *explain(int error)
{
	if (error == -EBADMSG)
		return "it is damaged or cut short";
	return error == -ENOTSUP ? "only gzip is understood" : strerror(-error);
}

/* PATH is for messages. */
static void show_file(struct history *history, const struct log_file *file, const char *path)
{
	auto_log_reader struct log_reader reader = { 0 };

	int rc = log_reader_open(&reader, file);
	if (rc == 0)
		rc = show_matches(history, &reader);
	if (history->summary)
		history->summary->skipped_lines += reader.damaged_lines;
	else if (reader.damaged_lines > 0)
		log_warning("skipped %zu damaged line%s in %s", reader.damaged_lines,
			    reader.damaged_lines == 1 ? "" : "s", ESCAPED(file->name));
	if (reader.cut_lines > 0)
		log_warning("%s lacks the start of long lines, as when pdsh cuts them at 128 KiB; "
			    "tidynode(8) has a recipe that keeps them",
			    ESCAPED(path));
	if (rc < 0)
		log_error("cannot read all of %s: %s", ESCAPED(path), explain(rc));
	history->incomplete |= rc != 0;
}

static void show_named_file(struct history *history, const char *path)
{
	bool is_stdin = strcmp(path, "-") == 0;
	auto_close int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				     : open(path, O_RDONLY | O_CLOEXEC);
	struct log_file file = { .fd = fd };

	if (fd < 0) {
		log_error("cannot read %s: %s", ESCAPED(path), strerror(errno));
		history->incomplete = true;
		return;
	}
	(void)text_copy(file.name, sizeof(file.name), basename(path));
	show_file(history, &file, is_stdin ? "standard input" : path);
}

static bool open_own_logs(const struct history *history, struct log_files *logs)
{
	int rc = log_files_open(logs, STATE_LOGS, history->filter.since_s);

	if (rc < 0)
		log_error("cannot read %s: %s%s", STATE_LOGS, strerror(-rc),
			  rc == -EACCES ? "; only root can read it" : "");
	return rc >= 0;
}

static void show_own_logs(struct history *history, const struct log_files *logs)
{
	history->incomplete |= logs->incomplete;
	for (size_t i = 0; i < logs->count; i++)
		show_file(history, &logs->items[i], TEXT("%s/%s", STATE_LOGS, logs->items[i].name));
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

static enum command_exit list_events(struct history *history)
{
	auto_log_files struct log_files logs = {};

	if (!open_own_logs(history, &logs))
		return COMMAND_FAILED;
	if (history->json)
		printf("[");
	show_own_logs(history, &logs);
	history->incomplete |= table_print(&history->table) < 0;
	if (history->json)
		printf("\n]\n");
	else if (!history->incomplete && !history->table.headed)
		print_no_match(&logs, &history->filter);
	return history->incomplete ? COMMAND_FAILED : COMMAND_OK;
}

/* A pipe alone does not show that standard input is meant, since ssh gives one to every command. */
static void add_up_default_input(struct history *history)
{
	auto_log_files struct log_files logs = {};
	struct stat input;
	bool has_input = fstat(STDIN_FILENO, &input) == 0 && !S_ISCHR(input.st_mode);

	if (has_input && access(STATE_LOGS, R_OK) < 0) {
		show_named_file(history, "-");
	} else if (open_own_logs(history, &logs)) {
		if (has_input)
			log_info("reading this node's log; for standard input, give - as the file");
		show_own_logs(history, &logs);
	} else {
		history->incomplete = true;
	}
}

static enum command_exit summarise(struct history *history, char *const *files)
{
	auto_free struct summary *summary = calloc(1, sizeof(*summary));
	int rc = 0;

	if (!summary) {
		log_error("%s", strerror(ENOMEM));
		return COMMAND_FAILED;
	}
	history->summary = summary;
	if (!*files)
		add_up_default_input(history);
	for (; *files; files++)
		show_named_file(history, *files);
	history->summary = NULL;

	if (summary->events == 0 && summary->skipped_lines > 0) {
		log_error(
			"no line is an event; a log is UTF-8 with an event on each line, plain or gzipped");
		return COMMAND_FAILED;
	}
	if (history->json)
		rc = summary_print_json(summary);
	else if (summary->events > 0)
		rc = summary_print_text(summary);
	else if (!history->incomplete)
		printf("No event was found.\n");
	return rc < 0 || history->incomplete ? COMMAND_FAILED : COMMAND_OK;
}

static enum command_exit run(const struct invocation *invocation)
{
	struct history history = { .json = invocation->json, .table = history_rows_table() };

	if (!parse_filter(invocation, &history.filter))
		return COMMAND_MISUSED;
	if (command_option(invocation, "summary"))
		return summarise(&history, invocation->files);
	if (*invocation->files)
		return command_misused(invocation, "unexpected '%s' without --summary",
				       ESCAPED(*invocation->files));
	return list_events(&history);
}

const struct command history_command = {
	.name = "history",
	.synopsis = "[--job ID] [--user USER] [--since DURATION] [--summary [FILE]...]",
	.summary = "Show what was done, or in report mode what would have been",
	.details = "It reads " EVENT_LOG " and its rotated files, oldest first.\n"
"--summary can read the logs of other nodes instead: plain or gzipped files, or - for\n"
"standard input. That needs neither root nor a configuration.\n",
	.examples = "  tidynode history --job 812\n"
		    "  tidynode history --user alice --since 2d | grep killed\n"
		    "  tidynode history --since 1h --json | jq '.[].duration_ms'\n"
"  clush -a 'zcat -f " EVENT_LOG "*' | tidynode history --summary -\n",
	.takes_files = true,
	.options = {
		{ "job", "ID", "only what was done for this job" },
		{ "user", "USER", "only what was done to this user, by name or uid" },
		{ "since", "DURATION", "only the last 30m, 12h, 7d and so on" },
		{ "summary", NULL, "add it all up on one page" },
	},
	.run = run,
};
