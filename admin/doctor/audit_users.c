#include "admin/doctor/audit_users.h"

#include <fcntl.h>
#include <pwd.h>
#include <string.h>

#include "cleanup/exempt.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/units.h"

#define LINGER_FOLDER "/var/lib/systemd/linger"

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

static void check_subordinate_ids(struct audit *audit)
{
	struct finding finding = { .name = "subuids-not-cleaned",
				   .where = audit_config_file(audit),
				   .fix = "subuids = yes" };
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

void audit_users(struct audit *audit)
{
	if (!audit->config || !(audit->config->scopes & CONFIG_SCOPE_USER))
		return;
	check_subordinate_ids(audit);
	check_lingering(audit);
}
