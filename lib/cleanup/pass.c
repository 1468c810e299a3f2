#include "cleanup/pass.h"

#include <errno.h>
#include <string.h>

#include "drain/fault.h"
#include "report/metrics.h"
#include "sys/child.h"
#include "sys/log.h"
#include "sys/scope.h"

int pass_open(struct pass *pass, struct site *site, const char *program, struct deadline deadline)
{
	pass->site = site;
	pass->config = site->config;
	pass->mode = site->config->mode == CONFIG_ENFORCE ? SWEEP_ACT : SWEEP_DRY_RUN;
	pass->deadline = deadline;
	pass->event.program = program;
	pass->event.node = site->node.name;
	pass->event.mode = pass->mode;
	pass->event.config_valid = site->config_valid;
	pass->event.started_us = monotonic_us();
	pass->event.findings = shared_alloc(sizeof(*pass->event.findings));
	if (!site->config_valid)
		event_add_problem(&pass->event, "invalid configuration: %s",
				  site->config_error.text);
	return pass->event.findings ? 0 : -ENOMEM;
}

void pass_set_dry_run(struct pass *pass)
{
	pass->mode = SWEEP_DRY_RUN;
	pass->event.mode = SWEEP_DRY_RUN;
}

bool pass_may_destroy(const struct pass *pass)
{
	return pass->mode == SWEEP_ACT && pass->site->config_valid;
}

bool pass_knows_over(const struct pass *pass, uint32_t id, int64_t generation)
{
	return pass->over && id == pass->over->id && generation <= pass->over->generation;
}

bool pass_has_scope(const struct pass *pass, enum config_scope scope)
{
	return pass->config->scopes & (unsigned int)scope;
}

void pass_fault(struct pass *pass, const char *cause, const char *text)
{
	char fitted[FAULT_TEXT_MAX];

	fault_text_fit(fitted, text);
	event_add_problem(&pass->event, "%s", fitted);
	if (!pass_may_destroy(pass))
		return;

	pass->faulted = true;
	pass->new_fault |= !fault_is_known(cause);
	int rc = fault_set(cause, "%s", fitted);
	if (rc < 0)
		event_add_problem(&pass->event, "cannot record that fault: %s", strerror(-rc));
}

void pass_clear_fault(const struct pass *pass, const char *cause)
{
	if (pass_may_destroy(pass))
		(void)fault_clear(cause);
}

void pass_drain_if_new_fault(struct pass *pass)
{
	struct drain_outcome *outcome = &pass->event.drain;

	if (pass->new_fault && drain_publish(pass->config, &pass->site->node, DRAIN_FOR_CHECK,
					     deadline_in(pass->config->deadline_ms), outcome) < 0)
		event_add_problem(&pass->event, "cannot drain the node: %s", outcome->detail);
}

int pass_owe(struct pass *pass, struct debt *debt, const char *why)
{
	/* The mode in a configuration that could not be read may well be enforce. */
	if (pass->mode == SWEEP_DRY_RUN && pass->site->config_valid)
		return 0;

	(void)text_copy(debt->why, sizeof(debt->why), why);
	int rc = debt_put(debt);
	if (rc < 0)
		event_add_problem(&pass->event, "cannot record what is owed in %s: %s",
				  STATE_LASTING, strerror(-rc));
	return rc;
}

void pass_paid(const struct pass *pass, const struct debt *debt)
{
	if (pass_may_destroy(pass))
		(void)debt_remove(debt);
}

void pass_count(struct pass *pass)
{
	int rc = metrics_record(&pass->event, pass->config, pass->deadline);

	if (rc < 0)
		event_add_problem(&pass->event, "cannot write the metrics: %s", strerror(-rc));
}

void pass_report(struct pass *pass)
{
	char line[2048];

	pass_count(pass);
	int rc = event_append(&pass->event);
	if (rc < 0)
		event_add_problem(&pass->event, "cannot write %s: %s", EVENT_LOG, strerror(-rc));

	event_describe(&pass->event, line, sizeof(line));
	if (pass->event.exit_code != 0 || !pass->site->config_valid)
		log_error("%s", line);
	else
		log_line(pass->event.problem_count ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "%s",
			 line);
}

void pass_close(struct pass *pass)
{
	shared_free(take_pointer(pass->event.findings), sizeof(*pass->event.findings));
	json_decref(take_pointer(pass->event.checks));
}
