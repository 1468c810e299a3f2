/* Settings of tidynode's own that are valid, but hardly what a site wants for good. */
#include "admin/doctor/audit.h"
#include "sys/units.h"

static void check_mode(struct audit *audit)
{
	if (audit->config->mode == CONFIG_ENFORCE)
		return;
	struct finding finding = {
		.name = "report-mode",
		.problem = "still in report mode: nothing is cleaned up and no node is drained",
		.where = audit_config_file(audit),
		.mend = "mode = enforce",
	};
	audit_add(audit, &finding);
}

static void check_deadline(struct audit *audit)
{
	const struct config *config = audit->config;
	struct finding finding = { .name = "short-deadline", .where = audit_config_file(audit) };
	int64_t needed_ms = config->processes.grace_ms + config->processes.kill_wait_ms +
			    config->drain.timeout_ms;

	if (!config->processes.enabled || config->deadline_ms >= needed_ms)
		return;
	finding_problem(&finding,
			"the deadline of %s is too short to wait out a stuck process and drain",
			DURATION_TEXT(config->deadline_ms));
	finding_mend(&finding, "deadline = %s", DURATION_TEXT(needed_ms));
	audit_add(audit, &finding);
}

void audit_configuration(struct audit *audit)
{
	if (!audit->config)
		return;
	check_mode(audit);
	check_deadline(audit);
}
