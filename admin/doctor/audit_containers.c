#include "admin/doctor/audit_containers.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <pwd.h>
#include <string.h>

#include "cleanup/exempt.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/units.h"

#define LINGER_FOLDER "/var/lib/systemd/linger"
#define PODMAN_FILE "/etc/containers/storage.conf"

/* Whether the user scope cleans up after USER, which is a name or a number. */
static bool is_cleaned_up(const struct audit *audit, const char *user)
{
	const struct config *config = audit->config;
	struct settings settings = { .slurmconf = audit->slurm };
	const struct run run = { .settings = &settings,
				 .config = config,
				 .deadline = deadline_in(config->deadline_ms) };
	const struct passwd *entry = getpwnam(user);
	int64_t uid = entry ? entry->pw_uid : 0;
	struct account account;

	if (!entry && number_parse(user, 0, JOB_UID_LIMIT, &uid) < 0)
		return false;
	exempt_look_up(&run, &(struct job){ .uid = (uid_t)uid }, &account);
	return account.exemption == NOT_EXEMPT;
}

/* useradd gives them to everybody, so they do not show that anybody runs a container. */
static void check_subordinate_ids(struct audit *audit)
{
	struct finding finding = { .name = "subuids-not-cleaned",
				   .where = audit_config_file(audit),
				   .fix = "subuids = yes",
				   .is_note = true };
	auto_free char *text = audit->config->subuids ? NULL : audit_read_files("/etc/subuid");

	for (char *rest = text, *line; (line = audit_next_line(&rest));) {
		const char *owner = strsep(&line, ":");
		if (!line || !is_cleaned_up(audit, owner))
			continue;

		finding_problem(&finding,
				"/etc/subuid gives ids to users such as %s, and the processes and "
				"files that their rootless containers leave under those ids stay",
				owner);
		audit_add(audit, &finding);
		return;
	}
}

static bool has_tmpdir_for_each_job(const struct audit *audit)
{
	for (size_t i = 0; i < CONFIG_MAX_SCRATCH; i++) {
		const struct config_scratch *scratch = config_scratch_at(audit->config, i);

		if (scratch && text_index((const char *const *)scratch->variables.items,
					  scratch->variables.count, "TMPDIR") >= 0)
			return scratch->per != CONFIG_SCOPE_USER;
	}

	const struct config_scratch *untitled = config_scratch_at(audit->config, 0);
	return audit_has_private_tmp(audit) || (untitled && untitled->per != CONFIG_SCOPE_USER);
}

/* Whether the store's path has a variable other than those that all of a user's jobs share. */
static bool has_store_for_each_job(void)
{
	auto_free char *text = audit_read_files(PODMAN_FILE);

	for (char *rest = text, *line; (line = audit_next_line(&rest));)
		if (fnmatch("rootless_storage_path*$!(?({)@(HOME|UID|USER)*)", line,
			    FNM_EXTMATCH) == 0)
			return true;
	return false;
}

/*
 * Podman keeps its containers in the home folder, and whether they run in $TMPDIR. If it finds
 * nothing there it assumes a reboot. It also stores the first $TMPDIR that it sees, for good.
 * Enterprise Linux installs it by default, so it may well be unused.
 */
static void check_podman(struct audit *audit)
{
	struct finding finding = {
		.name = "podman-shares-store",
		.problem = "each job has its own TMPDIR, so rootless Podman needs a store for each "
			   "job, or it removes another job's containers or reuses old scratch",
		.where = PODMAN_FILE ", under [storage]",
		.fix = "rootless_storage_path = \"$TMPDIR/containers\"",
		.is_note = true,
	};
	char podman[PATH_MAX];

	if (has_tmpdir_for_each_job(audit) &&
	    file_search_path(podman, "/usr/local/bin:/usr/bin", "podman") == 0 &&
	    !has_store_for_each_job())
		audit_add(audit, &finding);
}

static void check_lingering(struct audit *audit)
{
	struct finding finding = { .name = "lingering-user", .is_note = true };
	auto_strings struct strings users = { 0 };

	if (audit->config->processes.enabled)
		(void)folder_list(AT_FDCWD, LINGER_FOLDER, &users);
	for (size_t i = 0; i < users.count; i++) {
		if (!is_cleaned_up(audit, users.items[i]))
			continue;

		finding_problem(
			&finding,
			"when the last job of a lingering user such as %s ends, their systemd "
			"--user and its services are killed and not started again; "
			"exempt_users or protect_cgroups would keep them",
			users.items[i]);
		finding_fix(&finding, "loginctl disable-linger %s", users.items[i]);
		audit_add(audit, &finding);
		return;
	}
}

void audit_containers(struct audit *audit)
{
	if (!audit->config)
		return;
	check_podman(audit);
	if (audit->config->scopes & CONFIG_SCOPE_USER) {
		check_subordinate_ids(audit);
		check_lingering(audit);
	}
}
