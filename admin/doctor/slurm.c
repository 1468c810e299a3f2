/* Settings in slurm.conf that tidynode depends on. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "admin/doctor/audit.h"
#include "sys/units.h"

enum {
	EXIT_EVICTED = 85,
	TIMEOUT_MARGIN_S = 10,
};

static void check_prolog(struct audit *audit)
{
	if (!slurmconf_prolog_at_alloc(&audit->slurm))
		audit_add_missing_item(
			audit, "no-alloc",
			"PrologFlags lacks Alloc, so each Epilog must call the controller",
			"PrologFlags", "Alloc");
	if (!slurmconf_has_flag(&audit->slurm, "SchedulerParameters", "nohold_on_prolog_fail"))
		audit_add_missing_item(
			audit, "prolog-failure-holds",
			"a job whose Prolog fails is held, instead of starting on another node",
			"SchedulerParameters", "nohold_on_prolog_fail");
}

static void check_timeout(struct audit *audit, const char *key)
{
	struct finding finding = { .name = "hook-timeout", .where = audit->slurm_file };
	const char *text = slurmconf_get(&audit->slurm, key);
	int64_t deadline_ms = audit->config->deadline_ms;
	int64_t seconds = 0;

	if (!text || number_parse(text, 0, UINT16_MAX - 2, &seconds) < 0 ||
	    seconds * 1000 > deadline_ms)
		return;
	finding_problem(&finding,
			"%s=%s kills a hook before its deadline of %s, and the node is drained",
			key, text, DURATION_TEXT(deadline_ms));
	finding_mend(&finding, "%s=%" PRId64, key, deadline_ms / 1000 + TIMEOUT_MARGIN_S);
	audit_add(audit, &finding);
}

/* From 25.05 each hook can have a timeout of its own, which overrides the common one. */
static void check_timeouts(struct audit *audit)
{
	check_timeout(audit, "PrologTimeout");
	check_timeout(audit, "EpilogTimeout");
	if (!slurmconf_get(&audit->slurm, "PrologTimeout") ||
	    !slurmconf_get(&audit->slurm, "EpilogTimeout"))
		check_timeout(audit, "PrologEpilogTimeout");
}

/* RANGES is like "1-9,18". */
static bool ranges_hold(const char *ranges, long number)
{
	for (char *end = NULL; ranges && *ranges; ranges = end + (*end != '\0')) {
		long low = strtol(ranges, &end, 10);
		long high = *end == '-' ? strtol(end + 1, &end, 10) : low;

		if (low <= number && number <= high)
			return true;
	}
	return false;
}

static void check_requeue(struct audit *audit)
{
	if (!ranges_hold(slurmconf_get(&audit->slurm, "RequeueExit"), EXIT_EVICTED))
		audit_add_missing_item(
			audit, "no-requeue-exit",
			"a job that saves its work and exits as evicted is not requeued",
			"RequeueExit", "85");
}

/* A partition may have its own mode, and a QOS one that slurm.conf does not show. */
static bool preemption_ends_jobs(const struct slurmconf *slurm)
{
	const char *type = slurmconf_get(slurm, "PreemptType");

	if (!type || strcasestr(type, "none"))
		return false;
	for (size_t i = 0; i < slurm->count; i++) {
		const struct slurmconf_entry *entry = &slurm->entries[i];

		if (strcasecmp(entry->key, "PreemptMode") == 0 &&
		    (strcasestr(entry->value, "requeue") || strcasestr(entry->value, "cancel")))
			return true;
	}
	return strcasestr(type, "qos") != NULL;
}

static void check_preemption(struct audit *audit)
{
	const struct slurmconf *slurm = &audit->slurm;
	bool is_new = audit->release >= RELEASE(23, 2);

	if (!preemption_ends_jobs(slurm) ||
	    slurmconf_has_flag(slurm, "PreemptParameters", "send_user_signal") ||
	    slurmconf_has_flag(slurm, "SlurmctldParameters", "preempt_send_user_signal"))
		return;
	audit_add_missing_item(
		audit, "preemption-unheard",
		"preemption sends no --signal, so batch scripts sleep through their GraceTime",
		is_new ? "PreemptParameters" : "SlurmctldParameters",
		is_new ? "send_user_signal" : "preempt_send_user_signal");
}

/* ENTRY's value is like "ctl1.example.org(10.0.0.1)". */
static bool makes_controller(const struct slurmconf_entry *entry, const char *host)
{
	size_t length = strcspn(entry->value, ".(");

	if (strcasecmp(entry->key, "SlurmctldHost") != 0 &&
	    strcasecmp(entry->key, "ControlMachine") != 0 &&
	    strcasecmp(entry->key, "BackupController") != 0)
		return false;
	return text_after(entry->value, "localhost") ||
	       (length == strcspn(host, ".") && strncasecmp(entry->value, host, length) == 0);
}

static void check_logins(struct audit *audit)
{
	struct finding finding = {
		.name = "logins-on-controller",
		.problem = "this is a controller, and a user's logins end with their last job here",
		.where = audit_config_file(audit),
		.mend = "logins = keep",
	};
	char host[HOST_NAME_MAX + 1] = "";
	bool is_controller = false;

	(void)gethostname(host, sizeof(host) - 1);
	for (size_t i = 0; i < audit->slurm.count; i++)
		is_controller |= makes_controller(&audit->slurm.entries[i], host);
	if (is_controller && audit->config->logins == CONFIG_LOGINS_KILL)
		audit_add(audit, &finding);
}

void audit_slurm_settings(struct audit *audit)
{
	check_prolog(audit);
	check_requeue(audit);
	check_preemption(audit);
	if (audit->config) {
		check_timeouts(audit);
		check_logins(audit);
	}
}
