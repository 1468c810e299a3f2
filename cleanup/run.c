#include "cleanup/run.h"

#include <errno.h>
#include <string.h>

#include "drain/fault.h"
#include "report/metrics.h"
#include "state/variables.h"
#include "sys/child.h"
#include "sys/log.h"
#include "sys/scope.h"

int run_open(struct run *run, struct settings *settings, enum run_caller caller,
	     struct deadline deadline)
{
	static const char *const programs[] = {
		[RUN_PROLOG] = "prolog", [RUN_EPILOG] = "epilog", [RUN_RETRY] = "owed",
		[RUN_AGE] = "age",	 [RUN_REAPER] = "reaper", [RUN_CHECK] = "check",
		[RUN_CLEAN] = "clean",	 [RUN_STATUS] = "status", [RUN_SEARCH] = "owed",
	};

	run->caller = caller;
	run->settings = settings;
	run->config = settings->config;
	run->node = &settings->node;
	run->mode = settings->config->mode == CONFIG_ENFORCE ? SWEEP_ACT : SWEEP_DRY_RUN;
	run->deadline = deadline;
	run->event.program = programs[caller];
	run->event.node = settings->node.name;
	run->event.mode = run->mode;
	run->event.config_valid = settings->config_valid;
	run->event.started_us = monotonic_us();
	run->event.findings = shared_alloc(sizeof(*run->event.findings));
	if (!settings->config_valid)
		event_add_problem(&run->event, "invalid configuration: %s",
				  settings->config_error.text);
	return run->event.findings ? 0 : -ENOMEM;
}

void run_set_dry_run(struct run *run)
{
	run->mode = SWEEP_DRY_RUN;
	run->event.mode = SWEEP_DRY_RUN;
}

bool run_is_hook(const struct run *run)
{
	return run->caller == RUN_PROLOG || run->caller == RUN_EPILOG;
}

bool run_is_enforcing(const struct run *run)
{
	return run->mode == SWEEP_ACT;
}

bool run_may_destroy(const struct run *run)
{
	return run_is_enforcing(run) && run->settings->config_valid;
}

bool run_knows_over(const struct run *run, uint32_t id, int64_t generation)
{
	return run->over && id == run->over->id && generation <= run->over->generation;
}

bool run_has_scope(const struct run *run, enum config_scope scope)
{
	return run->config->scopes & (unsigned int)scope;
}

void run_set_fault(struct run *run, const char *cause, const char *text)
{
	char fitted[FAULT_TEXT_MAX];

	fault_text_fit(fitted, text);
	event_add_problem(&run->event, "%s", fitted);
	if (!run_may_destroy(run))
		return;

	run->faulted = true;
	run->new_fault |= !fault_is_known(cause);
	int rc = fault_set(cause, "%s", fitted);
	if (rc < 0)
		event_add_problem(&run->event, "cannot record that fault: %s", strerror(-rc));
}

void run_clear_fault(const struct run *run, const char *cause)
{
	if (run_may_destroy(run))
		(void)fault_clear(cause);
}

void run_drain_if_new_fault(struct run *run)
{
	struct drain_outcome *outcome = &run->event.drain;

	if (run->new_fault && drain_publish(run->config, run->node, DRAIN_FOR_CHECK,
					    deadline_in(run->config->deadline_ms), outcome) < 0)
		event_add_problem(&run->event, "cannot drain the node: %s", outcome->detail);
}

/* The mode in a configuration that could not be read may well be enforce. */
static bool stores_owed(const struct run *run)
{
	return run_is_enforcing(run) || !run->settings->config_valid;
}

void run_store_variables(const struct run *run, const struct owed *owed)
{
	/* Only an action reads them. */
	if (stores_owed(run) && run->variables && run->config->action_count > 0)
		(void)variables_store(OWED_NAME(owed), run->variables);
}

int run_store_owed(struct run *run, struct owed *owed, const char *why)
{
	if (!stores_owed(run))
		return 0;

	(void)text_copy(owed->why, sizeof(owed->why), why);
	run_store_variables(run, owed);
	int rc = owed_put(owed);
	if (rc < 0)
		event_add_problem(&run->event, "cannot record what is owed in %s: %s",
				  STATE_LASTING, strerror(-rc));
	return rc;
}

void run_drop_owed(const struct run *run, const struct owed *owed)
{
	if (run_may_destroy(run))
		(void)owed_remove(owed);
}

void run_clear_flag(const struct run *run, const char *name)
{
	if (run_is_hook(run) || run_may_destroy(run))
		(void)flag_clear(name);
}

void run_count(struct run *run)
{
	int rc = metrics_record(&run->event, run->config, run->deadline);

	if (rc < 0)
		event_add_problem(&run->event, "cannot write the metrics: %s", strerror(-rc));
}

void run_report(struct run *run)
{
	char line[2048];

	run_count(run);
	int rc = event_append(&run->event);
	if (rc < 0)
		event_add_problem(&run->event, "cannot write %s: %s", EVENT_LOG, strerror(-rc));

	event_describe(&run->event, line, sizeof(line));
	if (run->event.exit_code != 0 || !run->settings->config_valid)
		log_error("%s", line);
	else
		log_line(run->event.problem_count ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "%s", line);
}

void run_close(struct run *run)
{
	shared_free(take_pointer(run->event.findings), sizeof(*run->event.findings));
	json_decref(take_pointer(run->event.checks));
}
