/* tidynode check */
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "admin/command.h"
#include "admin/repair.h"
#include "admin/table.h"
#include "check/health.h"
#include "check/idle.h"
#include "check/suggest.h"
#include "epilog/records.h"
#include "epilog/retry.h"
#include "state/lock.h"
#include "sys/log.h"
#include "sys/scope.h"

enum trial {
	FOR_REAL,
	DRY_RUN,
};

/* What one tidynode check found and did. */
struct findings {
	struct run *run;
	unsigned int lost_jobs;
	unsigned int cleanups_done;
	struct health_report report;
};

static bool is_healthy(const struct findings *found)
{
	return found->report.standing.count == 0 && found->report.warnings == 0;
}

/* "n1 is drained: tidynode: ...", or "" if there is nothing to say. Returns LINE. */
static char *describe_drain(const struct findings *found, char *line, size_t size)
{
	const struct drain_outcome *drain = &found->run->event.drain;
	const char *node = ESCAPED(found->run->node->name);
	bool would = drain->changed && !run_may_destroy(found->run);

	line[0] = '\0';
	if (drain->action == DRAIN_DRAINED)
		(void)text_format(line, size, "%s %s drained: %s", node, would ? "would be" : "is",
				  drain->reason);
	else if (drain->action == DRAIN_RESUMED)
		(void)text_format(line, size, "%s %s resumed after: %s", node,
				  would ? "would be" : "is", drain->reason);
	else if (drain->action == DRAIN_KEPT)
		(void)text_format(line, size, "%s %sstays out of service: %s", node,
				  found->report.standing.count ? "" : "has no fault but ",
				  drain->detail);
	return line;
}

static int print_checks(const struct health_report *report)
{
	static const enum colour colours[] = { [HEALTH_DEFERRED] = COLOUR_NONE,
					       [HEALTH_PASSED] = COLOUR_GOOD,
					       [HEALTH_WARNING] = COLOUR_WARNING,
					       [HEALTH_FAULT] = COLOUR_BAD,
					       [HEALTH_SKIPPED] = COLOUR_WARNING };
	struct table table = { .columns = { { .heading = "CHECK" },
					    { .heading = "VERDICT" },
					    { .heading = "DETAIL" } } };

	if (report->count == 0)
		printf("No checks are due here. tidynode check --suggest prints some.\n");
	for (size_t i = 0; i < report->count; i++) {
		const struct health_result *result = &report->results[i];
		char streak[64] = "";

		if (result->verdict == HEALTH_WARNING &&
		    result->check->on_failure == CONFIG_FAILURE_DRAIN)
			(void)text_format(streak, sizeof(streak), " (failure %u of %u)",
					  result->streak, result->check->failures);
		table_cell(&table, COLOUR_NONE, "%s", result->name);
		table_cell(&table, colours[result->verdict], "%s",
			   health_verdict_name(result->verdict));
		table_cell(&table, COLOUR_NONE, "%s%s", result->text, streak);
	}
	return table_print(&table);
}

static int print_text(const struct findings *found)
{
	const struct faults *faults = &found->report.standing;
	char line[2 * REASON_MAX];
	int rc = print_checks(&found->report);

	if (found->lost_jobs > 0)
		printf("Jobs that ended without an Epilog: %u\n", found->lost_jobs);
	if (found->cleanups_done > 0)
		printf("Owed cleanups that are now done: %u\n", found->cleanups_done);
	for (size_t i = 0; i < faults->count; i++)
		if (!text_after(faults->items[i].cause, HEALTH_CAUSE_PREFIX))
			printf("Fault: %s\n", faults->items[i].text);
	if (*describe_drain(found, line, sizeof(line))) {
		output_text(COLOUR_BOLD, line);
		putchar('\n');
	}
	return rc;
}

static json_t *faults_to_json(const struct faults *faults)
{
	json_t *array = json_array();

	for (size_t i = 0; i < faults->count; i++)
		(void)json_array_append_new(array, json_pack("{ss ss}", "cause",
							     ESCAPED(faults->items[i].cause),
							     "text", faults->items[i].text));
	return array;
}

static int print_json(const struct findings *found)
{
	return output_json(json_pack("{sb sb si si so so so}", "healthy", is_healthy(found),
				     "dry_run", !run_may_destroy(found->run), "lost_jobs",
				     (int)found->lost_jobs, "settled", (int)found->cleanups_done,
				     "checks",
				     health_report_to_json(&found->report, HEALTH_DEFERRED),
				     "faults", faults_to_json(&found->report.standing), "drain",
				     event_drain_to_json(&found->run->event.drain)));
}

static struct deadline halfway_to(struct deadline deadline)
{
	return deadline_in(deadline_left_ms(deadline) / 2);
}

/* A cleanup that hangs on a dead mount must leave time for the check that names the mount. */
static void catch_up(struct findings *found, enum trial trial)
{
	struct run *run = found->run;
	struct deadline deadline = run->deadline;

	run->deadline = halfway_to(deadline);
	repair_records(run);
	found->lost_jobs =
		records_end_lost(run, trial == DRY_RUN ? RECORDS_COUNT_ONLY : RECORDS_FIX);
	if (trial == FOR_REAL)
		found->cleanups_done = retry_everything(run);
	run->deadline = deadline;
}

static void run_checks(struct findings *found, enum trial trial)
{
	struct run *run = found->run;
	int rc = trial == FOR_REAL && run->settings->config_valid
			 ? health_run(run, CONFIG_WHEN_PERIODIC, &found->report)
			 : health_try(run, &found->report);

	if (rc < 0)
		event_add_problem(&run->event, "cannot run the checks: %s", strerror(-rc));
}

static void tell_slurm(struct findings *found, struct deadline end)
{
	struct run *run = found->run;
	const struct node *node = run->node;
	struct drain_outcome *drain = &run->event.drain;
	bool may_adopt =
		run_may_destroy(run) && run->config->drain.adopt && drain_may_be_forgotten();
	enum drain_caller caller =
		may_adopt && health_all_pass(run) ? DRAIN_FOR_SOUND_NODE : DRAIN_FOR_CHECK;
	int rc = run_may_destroy(run)
			 ? drain_publish(run->config, node, caller, end, drain)
			 : drain_preview(run->config, node, &found->report.standing, end, drain);

	if (rc < 0)
		event_add_problem(&run->event, "cannot %s %s: %s",
				  drain->reason[0] ? "drain" : "resume", ESCAPED(node->name),
				  drain->detail);
}

/* Standard output has shown all this, so it goes to syslog alone. */
static void record(const struct findings *found)
{
	struct event *event = &found->run->event;

	health_report_note(&found->report, event);
	log_setup(program_invocation_short_name, LOG_TO_SYSLOG, LOG_LEVEL_INFO);
	if (event->problem_count > 0 || event->drain.changed)
		run_report(found->run);
	else
		run_count(found->run);
	log_setup(program_invocation_short_name, LOG_TO_STDERR, LOG_LEVEL_INFO);
}

static enum command_exit check(struct run *run, enum trial trial, struct deadline end,
			       const struct invocation *invocation)
{
	struct findings found = { .run = run };
	struct event *event = &run->event;

	catch_up(&found, trial);
	run_checks(&found, trial);
	tell_slurm(&found, end);
	if (trial == FOR_REAL)
		idle_checks_start(run);
	for (size_t i = 0; i < event->problem_count; i++)
		(void)fprintf(stderr, "%s: %s\n", program_invocation_short_name,
			      event->problems[i]);

	bool well = is_healthy(&found) && event->problem_count == 0;
	event->exit_code = well ? COMMAND_OK : COMMAND_FAILED;
	if (trial == FOR_REAL)
		record(&found);

	int rc = invocation->json ? print_json(&found) : print_text(&found);
	health_report_free(&found.report);
	return well && rc == 0 ? COMMAND_OK : COMMAND_FAILED;
}

static enum command_exit check_under_lock(struct settings *settings,
					  const struct invocation *invocation)
{
	enum trial trial = command_option(invocation, "dry-run") ? DRY_RUN : FOR_REAL;
	struct deadline end = deadline_in(settings->config->deadline_ms);
	auto_run struct run run = { 0 };

	if (run_open(&run, settings, RUN_CHECK, drain_leave_time(settings->config, end)) < 0) {
		log_error("%s", strerror(ENOMEM));
		return COMMAND_FAILED;
	}

	/* Runs side by side would each leave a probe on a dead mount. In a full /run, go on. */
	auto_close int lock = lock_take("check", LOCK_EXCLUSIVE, halfway_to(run.deadline));
	if (lock == -ETIMEDOUT) {
		log_error("another check is still running");
		return COMMAND_FAILED;
	}
	if (trial == DRY_RUN) {
		run_set_dry_run(&run);
	} else {
		log_setup(program_invocation_short_name, LOG_TO_STDERR | LOG_TO_SYSLOG,
			  LOG_LEVEL_INFO);
		(void)settings_remember(settings);
	}
	return check(&run, trial, end, invocation);
}

static enum command_exit suggest(const struct settings *settings,
				 const struct invocation *invocation)
{
	auto_free char *text = NULL;
	int rc = suggest_checks(settings->config, &text);

	if (rc < 0)
		log_error("cannot suggest checks: %s", strerror(-rc));
	else if (invocation->json)
		rc = output_json(json_pack("{ss}", "suggested", text));
	else
		printf("# Checks that describe %s as it is now.\n%s", ESCAPED(settings->node.name),
		       text);
	return rc < 0 ? COMMAND_FAILED : COMMAND_OK;
}

static enum command_exit run_command(const struct invocation *invocation)
{
	bool suggesting = command_option(invocation, "suggest");
	auto_settings struct settings settings = { 0 };

	if (suggesting && command_option(invocation, "dry-run"))
		return command_misused(invocation, "--suggest and --dry-run do not go together");
	if (!suggesting && geteuid() != 0) {
		log_error("only root can check the node");
		return COMMAND_FAILED;
	}
	/* If the caller has left SIGCHLD ignored, every check would seem to have crashed. */
	(void)signal(SIGCHLD, SIG_DFL);
	if (settings_load(&settings) < 0) {
		log_error("%s", strerror(ENOMEM));
		return COMMAND_FAILED;
	}
	return suggesting ? suggest(&settings, invocation)
			  : check_under_lock(&settings, invocation);
}

const struct command check_command = {
	.name = "check",
	.synopsis = "[--dry-run | --suggest]",
	.summary = "Run the health checks, retry the owed cleanups, and drain or resume the node",
	.details =
		"tidynode-check does the same, for HealthCheckProgram or a timer. A drain is lifted\n"
		"only if it is ours alone. The rules are in tidynode-check(8).\n",
	.examples = "  tidynode check --suggest >/etc/tidynode/conf.d/checks.conf\n"
		    "  tidynode check --dry-run\n"
		    "  tidynode check --json | jq .faults\n",
	.options = { { "dry-run", NULL, "run the checks, but only say what would follow" },
		     { "suggest", NULL, "print checks that describe this node as it is now" } },
	.run = run_command,
};
