#include "check/idle.h"

#include <errno.h>
#include <string.h>

#include "check/health.h"
#include "check/history.h"
#include "cleanup/worker.h"
#include "state/lock.h"
#include "sys/log.h"
#include "sys/scope.h"

static bool is_due(const struct config_check *check)
{
	return (check->when & CONFIG_WHEN_IDLE) && !check->head.elsewhere &&
	       (fault_is_known(CHECK_CAUSE(check)) || history_wait_ms(check) == 0);
}

/*
 * Of the checks that are due and were not started since SINCE_MS, the one that was started longest
 * ago, or NULL. So one that always has to give way does not keep the others from their turn.
 */
static const struct config_check *next_due(const struct config *config, int64_t since_ms)
{
	const struct config_check *next = NULL;

	for (size_t i = 0; i < config->check_count; i++) {
		const struct config_check *check = &config->checks[i];
		int64_t started_ms = is_due(check) ? check_record_load(check).started_ms : since_ms;

		if (started_ms < since_ms) {
			next = check;
			since_ms = started_ms;
		}
	}
	return next;
}

static void tell_slurm(struct run *run)
{
	struct drain_outcome *drain = &run->event.drain;

	if (run_may_destroy(run) &&
	    drain_publish(run->config, run->node, DRAIN_FOR_CHECK,
			  deadline_in(run->config->deadline_ms / 2), drain) < 0)
		event_add_problem(&run->event, "cannot %s the node: %s",
				  drain->reason[0] ? "drain" : "resume", drain->detail);
}

static void report_result(struct run *run, const struct health_report *report)
{
	const struct health_result *result = &report->results[0];

	health_report_note(report, &run->event);
	run->event.exit_code = result->verdict != HEALTH_PASSED;
	if (run->event.problem_count > 0 || run->event.drain.changed) {
		run_report(run);
	} else {
		log_info("%s passed: %s", result->name, result->text);
		run_count(run);
	}
}

/* Returns whether the node is still idle. */
static bool run_check(struct settings *settings, const struct config_check *check)
{
	auto_run struct run run = { 0 };
	auto_absence struct absence absence = ABSENCE_NONE;
	auto_health_report struct health_report report = { 0 };

	if (run_open(&run, settings, RUN_CHECK, deadline_in(settings->config->deadline_ms)) < 0 ||
	    presence_lock_if_absent(&absence, &run, NULL) != ABSENT)
		return false;
	close_fdp(&absence.lock);

	/* Without the record it would be started again and again. */
	int rc = history_note_start(check);
	bool had_fault = fault_is_known(CHECK_CAUSE(check));
	run.deadline = DEADLINE_NEVER;
	if (rc == 0)
		rc = health_run_idle(&run, check, &absence, &report);
	history_note_stop(check);
	if (rc < 0)
		log_error("cannot run the idle checks: %s", strerror(-rc));
	if (report.count == 0)
		return false;
	if (report.results[0].verdict == HEALTH_SKIPPED) {
		log_info("%s %s", report.results[0].name, report.results[0].text);
		return false;
	}

	if (had_fault || report.faults > 0)
		tell_slurm(&run);
	report_result(&run, &report);
	return true;
}

/* The lock is taken before the ledger is read, and a Prolog writes its record before it looks. */
static void run_checks(struct settings *settings)
{
	auto_close int lock = lock_take(LOCK_IDLE_CHECKS, LOCK_EXCLUSIVE, deadline_in(0));
	int64_t since_ms = proc_uptime_ms();
	const struct config_check *check = NULL;

	/* A benchmark must not be slowed, nor a daemon that a repair starts. */
	worker_restore_priority();
	while (lock >= 0 && (check = next_due(settings->config, since_ms)) &&
	       run_check(settings, check))
		continue;
}

void idle_checks_start(struct run *run)
{
	char why[TEXT_MAX];

	if (!run->settings->config_valid || !next_due(run->config, INT64_MAX) ||
	    lock_is_held(LOCK_IDLE_CHECKS) ||
	    presence_is_recorded(run, (struct subject){ .kind = SUBJECT_ANYONE }, why))
		return;

	pid_t pid = worker_start_in_background("tidynode-idle");
	if (pid == 0) {
		run_checks(run->settings);
		_exit(0);
	}
	if (pid < 0)
		event_add_problem(&run->event, "cannot start the idle checks: %s", strerror(-pid));
}

int idle_checks_await(const struct run *run)
{
	if (!lock_is_held(LOCK_IDLE_CHECKS))
		return 0;

	auto_close int lock = lock_take(LOCK_IDLE_CHECKS, LOCK_SHARED, run->deadline);
	return lock < 0 ? lock : 1;
}
