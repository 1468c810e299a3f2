#include "admin/doctor/audit_slurm.h"

#include <errno.h>
#include <inttypes.h>
#include <slurm/slurm_version.h>
#include <string.h>
#include <sys/stat.h>

#include "admin/doctor/audit_folders.h"
#include "admin/doctor/versions.h"
#include "slurm/plugstack.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/units.h"

#define TIMER_LINKS "/{etc,run,usr/lib}/systemd/system/*.wants/tidynode*.timer"
#define CRON_FILES "{/etc/crontab,/etc/cron.d/*,/var/spool/cron/root,/var/spool/cron/crontabs/root}"
#define PLUGIN_LINE "required " PLUGINDIR "/" PLUGSTACK_PLUGIN
/* The default PluginDir is compiled into Slurm. These are its values in the usual builds. */
#define USUAL_PLUGIN_FOLDERS \
	"/usr/lib/*/slurm-wlm:/usr/lib/*/slurm:/usr/lib64/slurm:/usr/local/lib/slurm:" PLUGINDIR

enum {
	EXIT_EVICTED = 85,
	TIMEOUT_MARGIN_S = 10,
};

struct hook_program {
	const char *key; /* in slurm.conf */
	const char *name;
	const char *not_wired; /* the names of its findings */
	const char *not_executable;
};

static const struct hook_program hooks[] = {
	{ "Prolog", "tidynode-prolog", "prolog-not-wired", "prolog-not-executable" },
	{ "Epilog", "tidynode-epilog", "epilog-not-wired", "epilog-not-executable" },
};

static const struct hook_program checker = { "HealthCheckProgram", "tidynode-check",
					     "no-periodic-check", "check-not-executable" };

static bool is_at_least(const struct audit *audit, int major, int minor)
{
	return audit->slurm_version >= SLURM_VERSION_NUM(major, minor, 0);
}

/* Whether PATH is PROGRAM, a link to it, or a script that calls it. */
static bool runs_program(const char *path, const struct hook_program *program)
{
	auto_free char *target = realpath(path, NULL);

	if (strstr(basename(path), program->name) ||
	    (target && strstr(basename(target), program->name)))
		return true;
	return audit_files_mention(path, program->name) ||
	       (program == &checker && audit_files_mention(path, "tidynode check"));
}

static void check_executable(struct audit *audit, const struct hook_program *program,
			     const char *path)
{
	struct finding finding = { .name = program->not_executable };
	struct stat status;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode)) {
		finding_problem(&finding, "%s is %s, but there is no such program", program->key,
				path);
		finding.where = audit->slurm_file;
		finding_fix(&finding, "%s=%s/%s", program->key, SBINDIR, program->name);
	} else if (!(status.st_mode & 0111)) {
		finding_problem(&finding, "%s is %s, which is not executable", program->key, path);
		finding_fix(&finding, "chmod +x %s", path);
	} else {
		return;
	}
	audit_add(audit, &finding);
}

/* Returns whether PATTERN, a value in slurm.conf, runs PROGRAM. If so, checks that it can. */
static bool check_pattern(struct audit *audit, const struct hook_program *program,
			  const char *pattern)
{
	auto_glob glob_t found = {};
	char absolute[PATH_MAX];

	/* A configless site names its scripts relative to slurm.conf, to have them distributed. */
	plugstack_resolve(absolute, audit->slurm_file, pattern);
	(void)glob(absolute, GLOB_NOCHECK, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		if (runs_program(found.gl_pathv[i], program)) {
			check_executable(audit, program, found.gl_pathv[i]);
			return true;
		}
	}
	return false;
}

/* Before 24.05, only the last of several Prolog or Epilog lines counts. */
static bool runs_every_line(const struct audit *audit)
{
	return is_at_least(audit, 24, 5);
}

static bool check_hook_lines(struct audit *audit, const struct hook_program *hook, const char *last)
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

/* Slurm runs only the site's own hook OTHER, so the fix must add ours without replacing it. */
static void fix_beside_site_hook(struct finding *finding, const struct hook_program *program,
				 const char *other)
{
	const char *star = strchr(other, '*');

	if (star && !strpbrk(star + 1, "*/")) {
		finding->where = NULL;
		finding_fix(finding, "ln -s %s/%s %.*s50-%s%s", SBINDIR, program->name,
			    (int)(star - other), other, program->name, star + 1);
	} else {
		finding->where = other;
		finding_problem(finding, "Slurm runs only the site's own %s, which must call %s",
				program->key, program->name);
		finding_fix(finding, "%s/%s || exit", SBINDIR, program->name);
	}
}

static void check_hook(struct audit *audit, const struct hook_program *hook)
{
	struct finding finding = { .name = hook->not_wired, .where = audit->slurm_file };
	const char *last = slurmconf_get(&audit->slurm, hook->key);

	if (check_hook_lines(audit, hook, last))
		return;
	finding_problem(&finding, "Slurm does not run %s", hook->name);
	if (last && *last && !runs_every_line(audit))
		fix_beside_site_hook(&finding, hook, last);
	else
		finding_fix(&finding, "%s=%s/%s", hook->key, SBINDIR, hook->name);
	audit_add(audit, &finding);
}

static bool runs_from_a_timer(void)
{
	auto_glob glob_t found = {};

	return glob(TIMER_LINKS, GLOB_BRACE, NULL, &found) == 0 ||
	       audit_files_mention(CRON_FILES, "tidynode-check") ||
	       audit_files_mention(CRON_FILES, "tidynode check");
}

/* Slurm counts a drained node as idle, so the check must run on idle nodes to resume one. */
static void check_node_states(struct audit *audit)
{
	static const char key[] = "HealthCheckNodeState";
	const struct slurmconf *slurm = &audit->slurm;
	bool narrowed = slurmconf_has_flag(slurm, key, "ALLOC") ||
			slurmconf_has_flag(slurm, key, "MIXED") ||
			slurmconf_has_flag(slurm, key, "NONDRAINED_IDLE");

	if (narrowed && !slurmconf_has_flag(slurm, key, "IDLE") &&
	    !slurmconf_has_flag(slurm, key, "ANY"))
		audit_add_missing_item(
			audit, "check-skips-drained",
			"Slurm does not run the check on drained nodes, so they are not resumed",
			key, "IDLE");
}

/* Most releases have no HealthCheckTimeout, so the fix shortens tidynode's deadline instead. */
static void check_health_timeout(struct audit *audit)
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
	finding_fix(&finding, "deadline = %s", DURATION_TEXT(limit_s * 900));
	audit_add(audit, &finding);
}

/* Slurm ignores these two values before the releases that brought them. */
static bool checks_only_at_start(const struct audit *audit)
{
	static const char key[] = "HealthCheckNodeState";

	return (is_at_least(audit, 25, 11) &&
		slurmconf_has_flag(&audit->slurm, key, "START_ONLY")) ||
	       (is_at_least(audit, 26, 5) && slurmconf_has_flag(&audit->slurm, key, "REBOOT_ONLY"));
}

static void check_periodic(struct audit *audit)
{
	struct finding finding = { .name = checker.not_wired, .where = audit->slurm_file };
	const char *program = slurmconf_get(&audit->slurm, checker.key);
	const char *interval = slurmconf_get(&audit->slurm, "HealthCheckInterval");
	bool wired = program && check_pattern(audit, &checker, program);
	int64_t seconds = 0;
	bool has_interval = interval && number_parse(interval, 1, INT32_MAX, &seconds) == 0;

	if (runs_from_a_timer())
		return;
	if (wired && has_interval && !checks_only_at_start(audit)) {
		check_node_states(audit);
		check_health_timeout(audit);
		return;
	}

	finding_problem(&finding, "tidynode check is not run periodically, so unfinished cleanups "
				  "wait for the next job and drained nodes are not resumed");
	if (!wired && program && *program) { /* The site has a HealthCheckProgram of its own. */
		finding.where = NULL;
		finding_fix(&finding, "systemctl enable --now tidynode-check.timer");
	} else {
		char *settings = TEXT(
			"%s%s%s", wired ? "" : " HealthCheckProgram=" SBINDIR "/tidynode-check",
			has_interval ? "" : " HealthCheckInterval=300",
			checks_only_at_start(audit) ? " HealthCheckNodeState=ANY" : "");
		finding_fix(&finding, "%s", text_trim(settings));
	}
	audit_add(audit, &finding);
}

static bool has_prolog_flag(const struct audit *audit, const char *flag)
{
	return slurmconf_has_flag(&audit->slurm, "PrologFlags", flag);
}

static void check_prolog(struct audit *audit)
{
	/* DeferBatch implies Alloc only from Slurm 26.05. */
	if (!slurmconf_prolog_at_alloc(&audit->slurm) &&
	    !(is_at_least(audit, 26, 5) && has_prolog_flag(audit, "DeferBatch")))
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

/* The plugin with which Slurm gives jobs namespaces of their own, or NULL. */
static const char *namespace_plugin(const struct audit *audit)
{
	const char *type = slurmconf_get(&audit->slurm, "NamespaceType")
				   ?: slurmconf_get(&audit->slurm, "JobContainerType");

	return type && (strstr(type, "tmpfs") || strstr(type, "linux")) ? type : NULL;
}

/*
 * When a job ends, one thread of its extern step takes on the user's uid to shut X11 forwarding
 * down, and with RunInJob another may start the Epilog at that moment. Slurm 24.11.0 to 25.11.3 do
 * this for every job, and the later 25.11 releases for jobs that use X11. From 26.05 a child
 * process does it instead, as it always has with a namespace plugin and without home_xauthority.
 */
static bool may_run_epilog_as_user(const struct audit *audit)
{
	if (!has_prolog_flag(audit, "RunInJob") || !is_at_least(audit, 24, 11) ||
	    is_at_least(audit, 26, 5))
		return false;
	if (namespace_plugin(audit) &&
	    !slurmconf_has_flag(&audit->slurm, "X11Parameters", "home_xauthority"))
		return false;
	return audit->slurm_version < SLURM_VERSION_NUM(25, 11, 4) || has_prolog_flag(audit, "X11");
}

static void check_run_in_job(struct audit *audit)
{
	static const char flag[] = "RunInJob";
	struct finding finding = {
		.name = "epilog-as-user",
		.problem = "with RunInJob, Slurm before 26.05 sometimes starts the Epilog as the "
			   "job's user; nothing is cleaned up then, and the node is drained",
		.where = audit->slurm_file,
	};

	if (!may_run_epilog_as_user(audit))
		return;

	/* RunInJob implies Contain, so the fix puts that in its place. */
	const char *flags = slurmconf_get(&audit->slurm, "PrologFlags");
	const char *found = strcasestr(flags, flag);
	finding_fix(&finding, "PrologFlags=%.*sContain%s", (int)(found - flags), flags,
		    found + strlen(flag));
	audit_add(audit, &finding);
}

static void check_hook_timeout(struct audit *audit, const char *key)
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
	finding_fix(&finding, "%s=%" PRId64, key, deadline_ms / 1000 + TIMEOUT_MARGIN_S);
	audit_add(audit, &finding);
}

/* From 25.05 each hook can have a timeout of its own, which overrides the common one. */
static void check_hook_timeouts(struct audit *audit)
{
	check_hook_timeout(audit, "PrologTimeout");
	check_hook_timeout(audit, "EpilogTimeout");
	if (!slurmconf_get(&audit->slurm, "PrologTimeout") ||
	    !slurmconf_get(&audit->slurm, "EpilogTimeout"))
		check_hook_timeout(audit, "PrologEpilogTimeout");
}

static void check_requeue(struct audit *audit)
{
	if (!slurmconf_has_exit_code(&audit->slurm, "RequeueExit", EXIT_EVICTED))
		audit_add_missing_item(
			audit, "no-requeue-exit",
			"a job that checkpoints under tidynode-evict and exits with 85 is not requeued",
			"RequeueExit", "85");
}

/* Each partition may have its own PreemptMode. So may a QOS, which slurm.conf does not show. */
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
	bool has_own_key = is_at_least(audit, 23, 2);

	if (!preemption_ends_jobs(slurm) ||
	    slurmconf_has_flag(slurm, "PreemptParameters", "send_user_signal") ||
	    slurmconf_has_flag(slurm, "SlurmctldParameters", "preempt_send_user_signal"))
		return;
	audit_add_missing_item(
		audit, "preemption-unheard",
		"preemption does not send a job's --signal, so batch scripts get no warning when GraceTime starts",
		has_own_key ? "PreemptParameters" : "SlurmctldParameters",
		has_own_key ? "send_user_signal" : "preempt_send_user_signal");
}

/* A QOS may have a GraceTime too, which slurm.conf does not show. */
static bool may_have_grace_time(const struct slurmconf *slurm)
{
	for (size_t i = 0; i < slurm->count; i++)
		if (strcasecmp(slurm->entries[i].key, "GraceTime") == 0 &&
		    strcmp(slurm->entries[i].value, "0") != 0)
			return true;
	return strcasestr(slurmconf_get(slurm, "PreemptType") ?: "", "qos") != NULL;
}

/* From 24.05, Slurm counts a job that exits in its GraceTime as one that it could not launch. */
static void check_requeue_limit(struct audit *audit)
{
	const struct slurmconf *slurm = &audit->slurm;
	struct finding finding = {
		.name = "preempted-jobs-held",
		.problem =
			"a job that saves and exits in its GraceTime is held the fifth time; a higher "
			"limit also lets a job whose Prolog fails try more nodes",
		.where = audit->slurm_file,
		.is_note = true,
	};

	if (!is_at_least(audit, 24, 5) || !preemption_ends_jobs(slurm) ||
	    !may_have_grace_time(slurm) || slurmconf_get(slurm, "MaxBatchRequeue"))
		return;
	finding_fix(&finding, "MaxBatchRequeue=100");
	audit_add(audit, &finding);
}

/* Whether ENTRY makes HOST a controller. Its value is like "ctl1.example.org(10.0.0.1)". */
static bool names_controller(const struct slurmconf_entry *entry, const char *host)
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
		.problem =
			"this node is a controller, and a user's login sessions are killed when their last job here ends",
		.where = audit_config_file(audit),
		.fix = "logins = keep",
	};
	char host[HOST_NAME_MAX + 1] = "";
	bool is_controller = false;

	(void)gethostname(host, sizeof(host) - 1);
	for (size_t i = 0; i < audit->slurm.count; i++)
		is_controller |= names_controller(&audit->slurm.entries[i], host);
	if (is_controller && audit->config->logins == CONFIG_LOGINS_KILL)
		audit_add(audit, &finding);
}

/* Slurm looks for a bare NAME in the folders of PluginDir. */
static int find_plugin_version(const struct audit *audit, const char *name)
{
	const char *configured = slurmconf_get(&audit->slurm, "PluginDir");
	auto_glob glob_t found = {};
	char pattern[PATH_MAX];

	if (*name == '/')
		return version_of_plugin(name);

	(void)text_format(pattern, sizeof(pattern), "{%s}/%s",
			  configured ? configured : USUAL_PLUGIN_FOLDERS, name);
	for (char *colon = pattern; (colon = strchr(colon, ':'));)
		*colon = ',';
	return glob(pattern, GLOB_BRACE, NULL, &found) == 0 ? version_of_plugin(found.gl_pathv[0])
							    : -ENOENT;
}

/* Slurm loads a plugin that was built for any maintenance release of its own major release. */
static void check_plugin_version(struct audit *audit, const struct plugstack *stack)
{
	struct finding finding = { .name = "plugin-release" };
	int built = find_plugin_version(audit, stack->plugin);
	int installed = audit->slurm_version;

	if (built < 0) {
		finding = (struct finding){ "plugin-unreadable", stack->file, .fix = PLUGIN_LINE };
		finding_problem(&finding, "cannot read the plugin %s: %s", stack->plugin,
				strerror(-built));
	} else if (SLURM_VERSION_MAJOR(built) != SLURM_VERSION_MAJOR(installed) ||
		   SLURM_VERSION_MINOR(built) != SLURM_VERSION_MINOR(installed)) {
		finding_problem(
			&finding, "%s was built for Slurm %d.%02d, and Slurm %d.%02d refuses it",
			stack->plugin, SLURM_VERSION_MAJOR(built), SLURM_VERSION_MINOR(built),
			SLURM_VERSION_MAJOR(installed), SLURM_VERSION_MINOR(installed));
		finding_fix(&finding, "make clean install-plugin  # or upgrade the package");
	} else {
		return;
	}
	audit_add(audit, &finding);
}

/* Whether Slurm's file PATH sets KEY to true, as in "Shared=yes" or in YAML's "shared: true". */
static bool is_switched_on(const char *path, const char *key)
{
	return audit_files_mention(path, TEXT("%s=true", key)) ||
	       audit_files_mention(path, TEXT("%s=yes", key)) ||
	       audit_files_mention(path, TEXT("%s: true", key));
}

/* Set PATH to the file of the namespace plugin TYPE. */
static void find_namespace_file(const struct audit *audit, const char *type,
				char path[static PATH_MAX])
{
	plugstack_resolve(path, audit->slurm_file,
			  strstr(type, "linux") ? "namespace.yaml" : "job_container.conf");
}

/* With RunInJob, Slurm makes a job's mount namespace before the Prolog has mounted anything. */
static void check_prolog_mounts(struct audit *audit, const char *name, const char *effect)
{
	const char *type = namespace_plugin(audit);
	char path[PATH_MAX];
	struct finding finding = { .name = name, .where = path };

	if (!type || !has_prolog_flag(audit, "RunInJob"))
		return;

	bool is_linux = strstr(type, "linux");
	find_namespace_file(audit, type, path);
	if ((!is_linux && !is_switched_on(path, "EntireStepInNS")) ||
	    is_switched_on(path, "shared"))
		return;
	finding_problem(&finding, "with RunInJob, jobs do not see the Prolog's mounts, so %s",
			effect);
	finding_fix(&finding, "%s", is_linux ? "shared: true" : "Shared=true");
	audit_add(audit, &finding);
}

/*
 * Find the two cases in which the plugin cannot join a job's IPC namespace; lib/state/enter.c says
 * why. Slurm's files are only searched for words, so a setting for some nodes counts for all.
 */
static void check_private_ipc(struct audit *audit)
{
	const char *type = namespace_plugin(audit);
	char path[PATH_MAX];

	if (!type || !audit->config->private.ipc)
		return;

	find_namespace_file(audit, type, path);
	if (strstr(type, "linux") && audit_files_mention(path, "CLONE_NEWUSER")) {
		struct finding finding = {
			.name = "private-ipc-in-user-namespace",
			.problem = "jobs to which namespace.yaml gives CLONE_NEWUSER cannot have a "
				   "private IPC namespace, so they share the node's",
			.fix = "ipc = no",
		};
		finding.where = TEXT("%s, in the section private", audit_config_file(audit));
		audit_add(audit, &finding);
	} else {
		check_prolog_mounts(audit, "private-ipc-not-shared",
				    "they share the node's IPC namespace");
	}
}

/* slurmd opens sbcast's file itself, calls no SPANK plugin, and joins only Slurm's namespaces. */
static void check_sbcast(struct audit *audit)
{
	struct finding finding = {
		.name = "private-beside-sbcast",
		.problem =
			"a job does not see what sbcast or srun --bcast sends to /tmp; users must "
			"send it to scratch, or Slurm must make /tmp: see spank_tidynode(8)",
		.where = audit->slurm_file,
		.is_note = true,
	};

	if (!audit_has_private_tmp(audit) || namespace_plugin(audit))
		return;
	finding_fix(&finding, "%s",
		    is_at_least(audit, 25, 11) ? "NamespaceType=namespace/tmpfs"
					       : "JobContainerType=job_container/tmpfs");
	audit_add(audit, &finding);
}

/* Returns whether plugstack.conf loads the plugin. */
static bool check_plugin(struct audit *audit)
{
	bool needed = audit->config && audit->config->private.enabled;
	struct plugstack stack;
	struct finding finding = {
		.name = "private-without-plugin",
		.problem = "private is configured, but without the plugin no job gets it",
		.where = stack.file,
		.fix = PLUGIN_LINE,
	};

	bool loaded = plugstack_find(&stack, &audit->slurm, audit->slurm_file) > 0;
	if (loaded)
		check_plugin_version(audit, &stack);
	else if (needed)
		audit_add(audit, &finding);
	if (needed)
		check_private_ipc(audit);
	if (needed && loaded)
		check_sbcast(audit);
	return loaded;
}

/*
 * Whether jobs can be expected to checkpoint. That takes tidynode-evict, and either the plugin,
 * which offers every user the --checkpoint options, or preemption, which gives them the need.
 */
static bool expects_checkpoints(const struct audit *audit, bool plugin_loaded)
{
	return file_is_executable(BINDIR "/tidynode-evict") &&
	       (plugin_loaded || preemption_ends_jobs(&audit->slurm));
}

void audit_slurm(struct audit *audit)
{
	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++)
		check_hook(audit, &hooks[i]);
	check_periodic(audit);
	check_prolog(audit);
	check_run_in_job(audit);
	if (audit->config) {
		check_hook_timeouts(audit);
		check_logins(audit);
		if (audit_has_tmpfs(audit->config))
			check_prolog_mounts(audit, "folder-storage",
					    "a folder's tmpfs does not limit them");
	}

	bool plugin_loaded = check_plugin(audit);
	if (expects_checkpoints(audit, plugin_loaded)) {
		check_requeue(audit);
		check_preemption(audit);
		check_requeue_limit(audit);
	}
}
