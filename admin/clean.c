/* tidynode clean */
#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "admin/clean/printer.h"
#include "admin/clean/recall.h"
#include "admin/command.h"
#include "admin/output.h"
#include "cleanup/manual.h"
#include "cleanup/reaper.h"
#include "cleanup/scope.h"
#include "ledger/register.h"
#include "sys/log.h"
#include "sys/units.h"

/* No node waits for this as for a hook, and a person can interrupt it. */
enum {
	PATIENCE_MS = 60 * 60 * 1000
};

struct cleaning {
	struct site *site;
	struct item_printer *printer; /* in a dry run */
	json_t *events;		      /* with --json */
	bool failed;
};

static void show_progress(const struct sweep_tally *tally, void *data)
{
	(void)data;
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

static void tell(struct cleaning *cleaning, struct pass *pass)
{
	char line[2048];

	pass->event.exit_code = left_work_undone(&pass->event) ? COMMAND_FAILED : COMMAND_OK;
	cleaning->failed |= pass->event.exit_code != COMMAND_OK;
	output_progress_clear();
	if (cleaning->events) {
		(void)json_array_append_new(cleaning->events, event_to_json(&pass->event));
	} else {
		event_describe(&pass->event, line, sizeof(line));
		output_text(COLOUR_NONE, line);
		(void)putchar('\n');
	}
	(void)fflush(stdout);

	if (!cleaning->printer) {
		log_setup("tidynode", LOG_TO_SYSLOG, LOG_LEVEL_INFO);
		pass_report(pass);
		log_setup("tidynode", LOG_TO_STDERR, LOG_LEVEL_INFO);
	}
}

/* With the id 0, JOB stands for its owner. */
static int clean(const struct job *subject, void *data)
{
	struct cleaning *cleaning = data;
	auto_pass struct pass pass = { 0 };
	struct job job = *subject;

	int rc = pass_open(&pass, cleaning->site, "clean", deadline_in(PATIENCE_MS));
	if (rc < 0)
		return rc;
	pass.event.job = &job;
	if (cleaning->printer) {
		pass_set_dry_run(&pass);
		pass.audience = (struct pass_audience){ .observe = item_printer_observe,
							.data = cleaning->printer };
	}
	/* Rows on the same terminal are progress enough. */
	if (!cleaning->printer || !isatty(STDOUT_FILENO))
		pass.audience.show_progress = show_progress;

	if (job.id)
		manual_clean_job(&pass, &job);
	else
		(void)user_scope(&pass, &job);
	reaper_wake(&pass);
	pass_drain_if_new_fault(&pass);
	tell(cleaning, &pass);
	return 0;
}

static int clean_owner(const struct job *first_job, void *data)
{
	struct job owner = { .uid = first_job->uid, .gid = first_job->gid };

	(void)text_copy(owner.user, sizeof(owner.user), first_job->user);
	return clean(&owner, data);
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
	if (by_job && manual_recall_job(id, subject) < 0 &&
	    recall_job_from_events(id, subject) < 0) {
		log_error("job %" PRIu32
			  " is not on record here, so its owner is unknown; try --user",
			  id);
		return COMMAND_FAILED;
	}
	if (by_job || by_user)
		name_owner(subject);
	return COMMAND_OK;
}

static int clean_subject(const struct invocation *invocation, const struct job *subject,
			 struct cleaning *cleaning)
{
	if (!command_option(invocation, "all"))
		return clean(subject, cleaning);
	if (cleaning->printer)
		cleaning->printer->hides_other_owners = true;
	return register_each_owner(clean_owner, cleaning);
}

static enum command_exit clean_site(const struct invocation *invocation, const struct job *subject,
				    struct site *site)
{
	bool dry_run = command_option(invocation, "dry-run") || site->config->mode == CONFIG_REPORT;
	auto_item_printer struct item_printer *printer =
		dry_run ? item_printer_open(invocation->json) : NULL;
	json_auto_t *events = invocation->json ? json_array() : NULL;
	struct cleaning cleaning = { .site = site, .printer = printer, .events = events };

	if (dry_run && !printer)
		return COMMAND_FAILED;
	if (dry_run && !command_option(invocation, "dry-run"))
		log_warning("the mode is report, so this is a dry run");

	if (events)
		printf("{\"dry_run\":%s,\"items\":[", dry_run ? "true" : "false");
	(void)fflush(stdout);
	int rc = clean_subject(invocation, subject, &cleaning);
	if (events) {
		printf("\n],\"events\":");
		(void)json_dumpf(events, stdout, JSON_COMPACT | JSON_REAL_PRECISION(9));
		printf("}\n");
	}

	if (rc < 0)
		log_error("cannot clean: %s", strerror(-rc));
	return rc < 0 || cleaning.failed ? COMMAND_FAILED : COMMAND_OK;
}

static enum command_exit run(const struct invocation *invocation)
{
	auto_site struct site site = { 0 };
	struct job subject = { 0 };

	enum command_exit result = read_subject(invocation, &subject);
	if (result != COMMAND_OK)
		return result;
	if (site_open(&site) < 0 || !site.config_valid) {
		log_error("%s", site.config ? site.config_error.text : strerror(ENOMEM));
		return COMMAND_FAILED;
	}
	return clean_site(invocation, &subject, &site);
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
	.run = run,
};
