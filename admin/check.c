/* tidynode check */
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "admin/checkup.h"
#include "admin/command.h"
#include "admin/output.h"
#include "check/health.h"
#include "ledger/lock.h"
#include "sys/log.h"
#include "sys/scope.h"

enum trial {
	FOR_REAL,
	DRY_RUN,
};

static struct deadline halfway_to(struct deadline deadline)
{
	return deadline_in(deadline_left_ms(deadline) / 2);
}

/* A cleanup that hangs on a dead mount must leave time for the check that names the mount. */
static void settle(struct checkup *checkup, enum trial trial)
{
	struct pass *pass = checkup->pass;
	struct deadline deadline = pass->deadline;

	pass->deadline = halfway_to(deadline);
	checkup->upkeep =
		settle_everything(pass, trial == DRY_RUN ? RECORDS_CHANGE_NOTHING : RECORDS_MEND);
	pass->deadline = deadline;
}

static void run_checks(struct checkup *checkup, enum trial trial)
{
	struct pass *pass = checkup->pass;
	int rc = trial == FOR_REAL && pass->site->config_valid
			 ? health_run(pass, CONFIG_WHEN_PERIODIC, &checkup->report)
			 : health_try(pass, &checkup->report);

	if (rc < 0)
		event_add_problem(&pass->event, "cannot run the checks: %s", strerror(-rc));
}

static void tell_slurm(struct checkup *checkup, struct deadline end)
{
	struct pass *pass = checkup->pass;
	const struct node *node = &pass->site->node;
	struct drain_outcome *drain = &pass->event.drain;
	int rc = pass_may_destroy(pass)
			 ? drain_publish(pass->config, node, DRAIN_FOR_CHECK, end, drain)
			 : drain_preview(pass->config, node, &checkup->report.standing, end, drain);

	if (rc < 0)
		event_add_problem(&pass->event, "cannot %s %s: %s",
				  drain->reason[0] ? "drain" : "resume", ESCAPED(node->name),
				  drain->detail);
}

/* Standard output has shown all this, so it goes to syslog alone. */
static void record(const struct checkup *checkup)
{
	struct event *event = &checkup->pass->event;

	health_report_note(&checkup->report, event);
	log_setup(program_invocation_short_name, LOG_TO_SYSLOG, LOG_LEVEL_INFO);
	if (event->problem_count > 0 || event->drain.changed)
		pass_report(checkup->pass);
	else
		pass_count(checkup->pass);
	log_setup(program_invocation_short_name, LOG_TO_STDERR, LOG_LEVEL_INFO);
}

static enum command_exit check(struct pass *pass, enum trial trial, struct deadline end,
			       const struct invocation *invocation)
{
	struct checkup checkup = { .pass = pass };
	struct event *event = &pass->event;

	settle(&checkup, trial);
	run_checks(&checkup, trial);
	tell_slurm(&checkup, end);
	for (size_t i = 0; i < event->problem_count; i++)
		(void)fprintf(stderr, "%s: %s\n", program_invocation_short_name,
			      event->problems[i]);

	bool well = checkup_is_healthy(&checkup) && event->problem_count == 0;
	event->exit_code = well ? COMMAND_OK : COMMAND_FAILED;
	if (trial == FOR_REAL)
		record(&checkup);

	int rc = invocation->json ? checkup_print_json(&checkup) : checkup_print(&checkup);
	health_report_free(&checkup.report);
	return well && rc == 0 ? COMMAND_OK : COMMAND_FAILED;
}

static enum command_exit check_in_turn(struct site *site, const struct invocation *invocation)
{
	enum trial trial = command_option(invocation, "dry-run") ? DRY_RUN : FOR_REAL;
	struct deadline end = deadline_in(site->config->deadline_ms);
	auto_pass struct pass pass = { 0 };

	if (pass_open(&pass, site, "check", drain_leave_time(site->config, end)) < 0) {
		log_error("%s", strerror(ENOMEM));
		return COMMAND_FAILED;
	}

	/* Runs side by side would each leave a probe on a dead mount. In a full /run, go on. */
	auto_close int turn = lock_take("check", LOCK_EXCLUSIVE, halfway_to(pass.deadline));
	if (turn == -ETIMEDOUT) {
		log_error("another check is still running");
		return COMMAND_FAILED;
	}
	if (trial == DRY_RUN) {
		pass_set_dry_run(&pass);
	} else {
		log_setup(program_invocation_short_name, LOG_TO_STDERR | LOG_TO_SYSLOG,
			  LOG_LEVEL_INFO);
		(void)site_remember(site);
	}
	return check(&pass, trial, end, invocation);
}

static enum command_exit suggest(const struct site *site, const struct invocation *invocation)
{
	auto_free char *text = NULL;
	int rc = health_suggest(site->config, &text);

	if (rc < 0)
		log_error("cannot suggest checks: %s", strerror(-rc));
	else if (invocation->json)
		rc = output_json(json_pack("{ss}", "suggested", text));
	else
		printf("# Checks that describe %s as it is now.\n%s", ESCAPED(site->node.name),
		       text);
	return rc < 0 ? COMMAND_FAILED : COMMAND_OK;
}

static enum command_exit run(const struct invocation *invocation)
{
	bool suggesting = command_option(invocation, "suggest");
	auto_site struct site site = { 0 };

	if (suggesting && command_option(invocation, "dry-run"))
		return command_misused(invocation, "--suggest and --dry-run do not go together");
	if (!suggesting && geteuid() != 0) {
		log_error("only root can check the node");
		return COMMAND_FAILED;
	}
	/* Were SIGCHLD left ignored by the caller, every probe would seem to have crashed. */
	(void)signal(SIGCHLD, SIG_DFL);
	if (site_open(&site) < 0) {
		log_error("%s", strerror(ENOMEM));
		return COMMAND_FAILED;
	}
	return suggesting ? suggest(&site, invocation) : check_in_turn(&site, invocation);
}

const struct command check_command = {
	.name = "check",
	.synopsis = "[--dry-run | --suggest]",
	.summary = "Run the health checks, settle what is owed, and drain or resume the node",
	.details =
		"tidynode-check does the same, for HealthCheckProgram or a timer. A drain is lifted\n"
		"only if it is ours alone. The rules are in tidynode-check(8).\n",
	.examples = "  tidynode check --suggest >/etc/tidynode/conf.d/checks.conf\n"
		    "  tidynode check --dry-run\n"
		    "  tidynode check --json | jq .faults\n",
	.options = { { "dry-run", NULL, "run the checks, but only say what would follow" },
		     { "suggest", NULL, "print checks that describe this node as it is now" } },
	.run = run,
};
