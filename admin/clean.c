/* tidynode clean */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>

#include "admin/command.h"
#include "admin/output.h"
#include "admin/repair.h"
#include "cleanup/job_files.h"
#include "cleanup/presence.h"
#include "epilog/epilog.h"
#include "epilog/reaper.h"
#include "state/ledger.h"
#include "state/variables.h"
#include "sys/child.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/units.h"

#define ROW "%-6s  %-13s  %6s  %s%s%s%s\n"

/* No node waits for this as for a hook, and a person can interrupt it. */
enum {
	TIME_LIMIT_MS = 60 * 60 * 1000
};

/* Prints a dry run's items as the workers find them. It is in shared memory. */
struct item_printer {
	bool json;
	bool hides_other_owners; /* with --all, those would be listed once for each user */
	int output_fd;		 /* a worker's own standard output is /dev/null */
	_Atomic bool started;
};

struct cleaning {
	struct settings *settings;
	struct item_printer *printer; /* in a dry run */
	json_t *events;		      /* with --json */
	bool failed;
};

/* Returns NULL after saying why. */
static struct item_printer *item_printer_open(bool json)
{
	auto_close int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	struct item_printer *printer = fd < 0 ? NULL : shared_alloc(sizeof(*printer));
	if (!printer) {
		log_error("cannot print the list: %s", strerror(errno));
		return NULL;
	}
	printer->json = json;
	printer->output_fd = take_fd(&fd);
	return printer;
}

static void item_printer_close(struct item_printer **printer)
{
	if (*printer)
		close_fdp(&(*printer)->output_fd);
	shared_free(*printer, sizeof(**printer));
}

static void print_json(const struct item_printer *printer, const struct sweep_item *item)
{
	json_auto_t *json = event_item_to_json(item);
	auto_free char *text = json_dumps(json, JSON_COMPACT);

	(void)dprintf(printer->output_fd, "%s\n%s", printer->started ? "," : "",
		      text ? text : "null");
}

static void print_row(const struct item_printer *printer, const struct sweep_item *item)
{
	bool goes = item->verdict == SWEEP_REMOVED || item->verdict == SWEEP_TRASHED;
	const char *why =
		item->error ? sweep_strerror(item->error) : sweep_verdict_text(item->verdict);
	char name[PATH_MAX * 4];

	if (!printer->started)
		(void)dprintf(printer->output_fd, ROW, "WOULD", "KIND", "UID", "ITEM", "", "", "");
	(void)dprintf(
		printer->output_fd, ROW, goes ? "go" : "stay", sweep_kind_name(item->kind),
		TEXT("%u", item->uid),
		item->kind < SWEEP_POSIX_QUEUE ? TEXT("%d%s", item->id, item->name[0] ? " " : "")
					       : "",
		text_escape(name, sizeof(name), item->name), goes ? "" : ": ", goes ? "" : why);
}

static void print_item(const struct sweep_item *item, void *data)
{
	struct item_printer *printer = data;

	if (printer->hides_other_owners &&
	    (item->verdict == SWEEP_OTHER_OWNER || item->verdict == SWEEP_CLOSED))
		return;
	if (printer->json)
		print_json(printer, item);
	else
		print_row(printer, item);
	printer->started = true;
}

static void show_progress(const struct sweep_tally *tally)
{
	output_progress("so far: %" PRIu64 " processes, %" PRIu64 " files, %s",
			tally->removed[SWEEP_PROCESS], tally->removed[SWEEP_FILE],
			SIZE_TEXT(tally->bytes));
}

static bool left_work_undone(const struct event *event)
{
	for (enum event_scope scope = 0; scope < SCOPE_COUNT; scope++)
		if (event->scopes[scope].result == RESULT_OWED)
			return true;
	return event->problem_count > 0 ||
	       (event->job->id && event->scopes[SCOPE_USER].result == RESULT_NONE);
}

static void tell(struct cleaning *cleaning, struct run *run)
{
	char line[2048];

	run->event.exit_code = left_work_undone(&run->event) ? COMMAND_FAILED : COMMAND_OK;
	cleaning->failed |= run->event.exit_code != COMMAND_OK;
	output_progress_clear();
	if (cleaning->events) {
		(void)json_array_append_new(cleaning->events, event_to_json(&run->event));
	} else {
		event_describe(&run->event, line, sizeof(line));
		output_text(COLOUR_NONE, line);
		(void)putchar('\n');
	}
	(void)fflush(stdout);

	if (!cleaning->printer) {
		log_setup("tidynode", LOG_TO_SYSLOG, LOG_LEVEL_INFO);
		run_report(run);
		log_setup("tidynode", LOG_TO_STDERR, LOG_LEVEL_INFO);
	}
}

/* A job whose Epilog never ran is live in the ledger. Only the controller can say otherwise. */
static bool is_lost(const struct run *run, uint32_t id)
{
	auto_job_list struct job_list here = { 0 };
	auto_job_list struct job_list asked = { 0 };
	const struct job_status *status = NULL;

	if (presence_list_jobs(run, SEARCH_THOROUGH, &here) == 0)
		status = job_list_find(&here, id, "");
	return status && rules_job_may_be_lost(status) &&
	       presence_list_jobs(run, SEARCH_CONTROLLER, &asked) == 0 &&
	       rules_job_is_lost(status, job_list_find(&asked, id, ""));
}

static void clean_job(const struct cleaning *cleaning, struct run *run, struct job *job)
{
	auto_job_list struct job_list jobs = { 0 };
	char why[TEXT_MAX];

	enum presence presence =
		presence_find(run, (struct subject){ SUBJECT_JOB, job->id }, &jobs, why);
	if (presence != ABSENT && !(presence == PRESENT_RECORDED && is_lost(run, job->id))) {
		event_set_scope(&run->event, SCOPE_JOB, RESULT_SKIPPED, why);
		return;
	}
	if (!cleaning->printer) {
		auto_strings struct strings variables = { 0 };
		struct owed owed = { .kind = OWED_JOB, .job = *job };

		if (variables_load(OWED_NAME(&owed), &variables) == 0)
			run->variables = variables.items;
		epilog_run(run, job);
		run->variables = NULL;
		return;
	}

	/* The same steps, without the Epilog's changes to the ledger. */
	run->over = job;
	job->steps_left = STEP_ALL_OF(job);
	(void)job_files_name_scratch(run, job);
	epilog_job_scope(run, job, why);
	(void)epilog_user_scope(run, job);
	(void)epilog_idle_scope(run, job);
}

/* With the id 0, JOB stands for its owner. */
static int clean(struct cleaning *cleaning, struct job *job)
{
	auto_run struct run run = { .event.job = job };

	int rc = run_open(&run, cleaning->settings, RUN_CLEAN, deadline_in(TIME_LIMIT_MS));
	if (rc < 0)
		return rc;
	if (cleaning->printer) {
		run_set_dry_run(&run);
		run.observer = print_item;
		run.observer_data = cleaning->printer;
	}
	/* Rows on the same terminal are progress enough. */
	if (!cleaning->printer || !isatty(STDOUT_FILENO))
		run.show_progress = show_progress;

	if (job->id)
		clean_job(cleaning, &run, job);
	else
		(void)epilog_user_scope(&run, job);
	reaper_wake(&run);
	run_drain_if_new_fault(&run);
	tell(cleaning, &run);
	return 0;
}

static int clean_every_owner(struct cleaning *cleaning)
{
	auto_strings struct strings names = { 0 };
	struct job first;
	int rc = ledger_list_owners(&names);

	if (cleaning->printer)
		cleaning->printer->hides_other_owners = true;
	for (size_t i = 0; rc == 0 && i < names.count; i++) {
		if (ledger_read_owner(names.items[i], &first) < 0)
			continue;

		struct job owner = { .uid = first.uid, .gid = first.gid };
		(void)text_copy(owner.user, sizeof(owner.user), first.user);
		rc = clean(cleaning, &owner);
	}
	return rc;
}

/* Fill JOB from the newest record or owed cleanup of job ID. Returns whether there is one. */
static bool find_in_records(uint32_t id, struct job *job)
{
	auto_ledger struct ledger ledger = { 0 };
	auto_strings struct strings names = { 0 };
	struct owed owed;

	(void)ledger_list(&ledger, id);
	for (size_t i = 0; i < ledger.count; i++)
		if (ledger_read(&ledger.names[i], &owed.job) && !owed.job.damaged &&
		    owed.job.generation >= job->generation)
			*job = owed.job;

	(void)owed_list_of_job(id, &names);
	for (size_t i = 0; i < names.count; i++)
		if (owed_read(names.items[i], &owed) == 0 && owed.job.generation >= job->generation)
			*job = owed.job;
	return job->id != 0;
}

static void name_owner(struct job *job)
{
	const struct passwd *entry = job->user[0] ? NULL : getpwuid(job->uid);

	if (entry) {
		(void)text_copy(job->user, sizeof(job->user), entry->pw_name);
		job->gid = entry->pw_gid;
	}
}

/* SUBJECT stays zeroed for --all. */
static enum command_exit read_subject(const struct invocation *invocation, struct job *subject)
{
	bool by_job = command_option(invocation, "job");
	bool by_user = command_option(invocation, "user");
	uint32_t id = 0;

	if (by_job + by_user + (command_option(invocation, "all") != NULL) != 1)
		return command_misused(invocation, "give one of --job, --user and --all");
	if ((by_job && !command_job(invocation, &id)) ||
	    (by_user && !command_user(invocation, &subject->uid)))
		return COMMAND_MISUSED;
	if (geteuid() != 0) {
		log_error("only root can clean, or see what would be cleaned");
		return COMMAND_FAILED;
	}
	if (by_job && !find_in_records(id, subject) && !repair_find_job_in_events(id, subject)) {
		log_error("job %" PRIu32
			  " is not on record here, so its owner is unknown; try --user",
			  id);
		return COMMAND_FAILED;
	}
	if (by_job || by_user)
		name_owner(subject);
	return COMMAND_OK;
}

static enum command_exit clean_and_print(const struct invocation *invocation, struct job *subject,
					 struct settings *settings)
{
	bool dry_run =
		command_option(invocation, "dry-run") || settings->config->mode == CONFIG_REPORT;
	__attribute__((cleanup(item_printer_close))) struct item_printer *printer =
		dry_run ? item_printer_open(invocation->json) : NULL;
	json_auto_t *events = invocation->json ? json_array() : NULL;
	struct cleaning cleaning = { .settings = settings, .printer = printer, .events = events };

	if (dry_run && !printer)
		return COMMAND_FAILED;
	if (dry_run && !command_option(invocation, "dry-run"))
		log_warning("the mode is report, so this is a dry run");

	if (events)
		printf("{\"dry_run\":%s,\"items\":[", dry_run ? "true" : "false");
	(void)fflush(stdout);
	int rc = command_option(invocation, "all") ? clean_every_owner(&cleaning)
						   : clean(&cleaning, subject);
	if (events) {
		printf("\n],\"events\":");
		(void)json_dumpf(events, stdout, JSON_COMPACT | JSON_REAL_PRECISION(9));
		printf("}\n");
	}

	if (rc < 0)
		log_error("cannot clean: %s", strerror(-rc));
	return rc < 0 || cleaning.failed ? COMMAND_FAILED : COMMAND_OK;
}

static enum command_exit run_command(const struct invocation *invocation)
{
	auto_settings struct settings settings = { 0 };
	struct job subject = { 0 };

	enum command_exit result = read_subject(invocation, &subject);
	if (result != COMMAND_OK)
		return result;
	if (settings_load(&settings) < 0 || !settings.config_valid) {
		log_error("%s", settings.config ? settings.config_error.text : strerror(ENOMEM));
		return COMMAND_FAILED;
	}
	return clean_and_print(invocation, &subject, &settings);
}

const struct command clean_command = {
	.name = "clean",
	.synopsis = "[--dry-run] (--job ID | --user USER | --all)",
	.summary = "Apply the Epilog's rules by hand",
	.details = "Nothing of a live job or an exempt user is touched. With mode = report,\n"
		   "every run is a dry run.\n",
	.examples = "  tidynode clean --dry-run --user alice\n"
		    "  tidynode clean --job 812\n"
		    "  tidynode clean --dry-run --all --json | jq '.items[].name'\n",
	.options = {
		{ "dry-run", NULL, "list what would go, and why the rest would stay" },
		{ "job", "ID", "clean up after this job, which has ended" },
		{ "user", "USER", "clean up after this user, by name or uid" },
		{ "all", NULL, "clean up after every user who has run a job here" },
	},
	.run = run_command,
};
