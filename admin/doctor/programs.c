/* Whether Slurm, or a timer, starts tidynode's programs. */
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "admin/doctor/audit.h"
#include "admin/doctor/search.h"
#include "sys/scope.h"
#include "sys/units.h"

#define TIMER_LINKS "/{etc,run,usr/lib}/systemd/system/*.wants/tidynode*.timer"
#define CRON_FILES "{/etc/crontab,/etc/cron.d/*,/var/spool/cron/root,/var/spool/cron/crontabs/root}"

struct program {
	const char *key; /* in slurm.conf */
	const char *name;
	const char *unwired; /* the names of its findings */
	const char *unrunnable;
};

static const struct program hooks[] = {
	{ "Prolog", "tidynode-prolog", "prolog-not-wired", "prolog-not-executable" },
	{ "Epilog", "tidynode-epilog", "epilog-not-wired", "epilog-not-executable" },
};

static const struct program checker = { "HealthCheckProgram", "tidynode-check", "no-periodic-check",
					"check-not-executable" };

/* By its name, through a link, or as a script that calls it. */
static bool leads_to(const char *path, const struct program *program)
{
	auto_free char *target = realpath(path, NULL);

	if (strstr(basename(path), program->name) ||
	    (target && strstr(basename(target), program->name)))
		return true;
	return search_file(path, search_mentions, (char *)program->name) ||
	       (program == &checker && search_file(path, search_mentions, "tidynode check"));
}

static void check_executable(struct audit *audit, const struct program *program, const char *path)
{
	struct finding finding = { .name = program->unrunnable };
	struct stat status;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode)) {
		finding_problem(&finding, "%s is %s, but there is no such program", program->key,
				path);
		finding.where = audit->slurm_file;
		finding_mend(&finding, "%s=%s/%s", program->key, SBINDIR, program->name);
	} else if (!(status.st_mode & 0111)) {
		finding_problem(&finding, "%s is %s, which is not executable", program->key, path);
		finding_mend(&finding, "chmod +x %s", path);
	} else {
		return;
	}
	audit_add(audit, &finding);
}

/* Whether PATTERN, a value in slurm.conf, leads to PROGRAM. If so, it must also be runnable. */
static bool check_pattern(struct audit *audit, const struct program *program, const char *pattern)
{
	__attribute__((cleanup(globfree))) glob_t found = {};

	(void)glob(pattern, GLOB_NOCHECK, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		if (leads_to(found.gl_pathv[i], program)) {
			check_executable(audit, program, found.gl_pathv[i]);
			return true;
		}
	}
	return false;
}

/* Before 24.05, only the last of several Prolog or Epilog lines counts. */
static bool runs_every_line(const struct audit *audit)
{
	return audit->release >= RELEASE(24, 5);
}

static bool check_lines(struct audit *audit, const struct program *hook, const char *last)
{
	for (size_t i = 0; i < audit->slurm.count; i++) {
		const struct slurmconf_entry *entry = &audit->slurm.entries[i];

		if (strcasecmp(entry->key, hook->key) == 0 &&
		    (runs_every_line(audit) || entry->value == last) &&
		    check_pattern(audit, hook, entry->value))
			return true;
	}
	return false;
}

/* Slurm runs just what OTHER names, which the mend must not push out. */
static void mend_beside(struct finding *finding, const struct program *program, const char *other)
{
	const char *star = strchr(other, '*');

	if (star && !strpbrk(star + 1, "*/")) {
		finding->where = NULL;
		finding_mend(finding, "ln -s %s/%s %.*s50-%s%s", SBINDIR, program->name,
			     (int)(star - other), other, program->name, star + 1);
	} else {
		finding->where = other;
		finding_problem(finding, "Slurm runs only the site's own %s, which must call %s",
				program->key, program->name);
		finding_mend(finding, "%s/%s || exit", SBINDIR, program->name);
	}
}

static void check_hook(struct audit *audit, const struct program *hook)
{
	struct finding finding = { .name = hook->unwired, .where = audit->slurm_file };
	const char *last = slurmconf_get(&audit->slurm, hook->key);

	if (check_lines(audit, hook, last))
		return;
	finding_problem(&finding, "Slurm does not run %s", hook->name);
	if (last && *last && !runs_every_line(audit))
		mend_beside(&finding, hook, last);
	else
		finding_mend(&finding, "%s=%s/%s", hook->key, SBINDIR, hook->name);
	audit_add(audit, &finding);
}

static bool runs_from_a_timer(void)
{
	__attribute__((cleanup(globfree))) glob_t found = {};

	return glob(TIMER_LINKS, GLOB_BRACE, NULL, &found) == 0 ||
	       search_files(CRON_FILES, search_mentions, "tidynode-check") ||
	       search_files(CRON_FILES, search_mentions, "tidynode check");
}

/* A drained node is idle, so only a check on idle nodes can lift a drain. */
static void check_node_states(struct audit *audit)
{
	static const char key[] = "HealthCheckNodeState";
	const struct slurmconf *slurm = &audit->slurm;
	bool narrowed = slurmconf_has_flag(slurm, key, "ALLOC") ||
			slurmconf_has_flag(slurm, key, "MIXED") ||
			slurmconf_has_flag(slurm, key, "NONDRAINED_IDLE");

	if (narrowed && !slurmconf_has_flag(slurm, key, "IDLE") &&
	    !slurmconf_has_flag(slurm, key, "ANY"))
		audit_add_missing_item(audit, "check-skips-drained",
				       "Slurm does not check a drained node, so no drain is lifted",
				       key, "IDLE");
}

/* Most releases have no HealthCheckTimeout, so it is our limit that must give. */
static void check_time_limit(struct audit *audit)
{
	const char *configured = slurmconf_get(&audit->slurm, "HealthCheckTimeout");
	int64_t limit_s = 60;

	if (configured)
		(void)number_parse(configured, 1, UINT16_MAX, &limit_s);
	if (!audit->config || audit->config->deadline_ms < limit_s * 1000)
		return;

	struct finding finding = { .name = "check-timeout", .where = audit_config_file(audit) };
	finding_problem(&finding, "Slurm kills the periodic check after %s, before its deadline",
			DURATION_TEXT(limit_s * 1000));
	finding_mend(&finding, "deadline = %s", DURATION_TEXT(limit_s * 900));
	audit_add(audit, &finding);
}

static void check_periodic(struct audit *audit)
{
	struct finding finding = { .name = checker.unwired, .where = audit->slurm_file };
	const char *program = slurmconf_get(&audit->slurm, checker.key);
	const char *interval = slurmconf_get(&audit->slurm, "HealthCheckInterval");
	bool wired = program && check_pattern(audit, &checker, program);
	int64_t seconds = 0;
	bool repeats = interval && number_parse(interval, 1, INT32_MAX, &seconds) == 0;

	if (runs_from_a_timer())
		return;
	if (wired && repeats) {
		check_node_states(audit);
		check_time_limit(audit);
		return;
	}
	finding_problem(
		&finding,
		"no periodic check: owed cleanups wait for the next job, and no drain is lifted");
	if (wired) {
		finding_mend(&finding, "HealthCheckInterval=300");
	} else if (program && *program) {
		finding.where = NULL;
		finding_mend(&finding, "systemctl enable --now tidynode-check.timer");
	} else {
		finding_mend(&finding, "%s=%s/%s%s", checker.key, SBINDIR, checker.name,
			     repeats ? "" : " HealthCheckInterval=300");
	}
	audit_add(audit, &finding);
}

void audit_programs(struct audit *audit)
{
	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++)
		check_hook(audit, &hooks[i]);
	check_periodic(audit);
}
