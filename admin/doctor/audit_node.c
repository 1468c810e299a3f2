#include "admin/doctor/audit_node.h"

#include <fnmatch.h>
#include <mntent.h>
#include <string.h>

#include "admin/doctor/audit_folders.h"
#include "admin/warnings.h"
#include "sys/scope.h"
#include "sys/units.h"

#define MOUNT_FILES "{/proc/self/mounts,/etc/fstab,/etc/auto.*}"
#define KERBEROS_FILES "{/etc/krb5.conf.d/*,/etc/krb5.conf}"
#define LOGIND_FILES "{/usr/lib,/etc}/systemd/logind.conf"
#define LOGIND_DROP_INS "{/usr/lib,/usr/local/lib,/run,/etc}/systemd/logind.conf.d/*.conf"

static void check_mode(struct audit *audit)
{
	if (audit->config->mode == CONFIG_ENFORCE)
		return;
	struct finding finding = {
		.name = "report-mode",
		.problem =
			"tidynode is in report mode, so nothing is cleaned up and no node is drained",
		.where = audit_config_file(audit),
		.fix = "mode = enforce",
	};
	audit_add(audit, &finding);
}

static void check_warnings(struct audit *audit)
{
	json_auto_t *warnings = warnings_find(audit->config);

	audit->out_of_memory |= !warnings;
	for (size_t i = 0; i < json_array_size(warnings); i++) {
		const json_t *warning = json_array_get(warnings, i);
		const char *mend = audit_text_at(warning, "mend");
		struct finding finding = { .name = audit_text_at(warning, "warning"),
					   .where = mend ? audit_config_file(audit) : NULL };

		(void)warning_text(finding.problem, warning);
		if (mend)
			finding_fix(&finding, "%s", mend);
		else
			finding_fix(&finding, "tidynode config  # after editing %s",
				    audit_text_at(warning, "file"));
		audit_add(audit, &finding);
	}
}

void audit_node_config(struct audit *audit)
{
	if (!audit->config)
		return;
	check_mode(audit);
	check_warnings(audit);
}

/* The value if LINE is KEY = VALUE, or else NULL. */
static const char *value_of(char *line, const char *key)
{
	char *equals = strchr(line, '=');
	const char *rest = text_after(line, key);

	return equals && rest && rest + strspn(rest, " \t") == equals ? text_trim(equals + 1)
								      : NULL;
}

static bool keeps_tickets_outside_tmp(void)
{
	auto_free char *text = audit_read_files(KERBEROS_FILES);

	for (char *rest = text, *line; (line = audit_next_line(&rest));) {
		const char *cache = value_of(line, "default_ccache_name");

		if (cache && fnmatch("?(FILE:|DIR:)@(/tmp|%{TEMP})/*", cache, FNM_EXTMATCH) != 0)
			return true;
	}
	return false;
}

static void check_kerberos(struct audit *audit)
{
	if (!audit->config || !audit_has_private_tmp(audit) ||
	    !audit_files_mention(MOUNT_FILES, "sec=krb5") || keeps_tickets_outside_tmp())
		return;
	struct finding finding = {
		.name = "private-beside-kerberos",
		.problem = "NFS uses Kerberos, and rpc.gssd cannot see tickets in a private /tmp",
		.where = "/etc/krb5.conf, under [libdefaults]",
		.fix = "default_ccache_name = KEYRING:persistent:%{uid}",
	};
	audit_add(audit, &finding);
}

/* This reads the mount table, because statfs() would hang if the file server is down. */
static bool is_on_network(const char *path)
{
	static const char *const types[] = { "beegfs", "ceph", "cifs",	"gpfs",	 "lustre",
					     "nfs",    "nfs4", "panfs", "wekafs" };
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	size_t longest = 0;
	bool networked = false;

	for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
		const char *below = text_after(path, mount->mnt_dir);
		size_t length = strlen(mount->mnt_dir);
		if (below && length >= longest && (length == 1 || !below[0] || below[0] == '/')) {
			longest = length;
			networked = text_index(types, ARRAY_SIZE(types), mount->mnt_type) >= 0;
		}
	}
	if (mounts)
		(void)endmntent(mounts);
	return networked;
}

static void check_sweeps(struct audit *audit)
{
	for (size_t i = 0; audit->config && i < audit->config->sweep_count; i++) {
		const struct config_sweep *sweep = &audit->config->sweeps[i];
		if (!sweep->enabled || !is_on_network(sweep->head.title))
			continue;

		struct finding finding = {
			.name = "sweep-on-network",
			.problem =
				"a swept folder is on a file server, where jobs on other nodes could lose files",
			.where = CONFIG_DEFAULT_FILE,
		};
		finding_fix(&finding, "sweep '%s' { enabled = no }", ESCAPED(sweep->head.title));
		audit_add(audit, &finding);
	}
}

/* Set *VALUE from each line KEY=BOOLEAN in the files of PATTERN. Returns whether they have text. */
static bool read_logind_setting(const char *pattern, const char *key, bool *value)
{
	auto_free char *text = audit_read_files(pattern);
	bool has_text = false;

	for (char *rest = text, *line; (line = audit_next_line(&rest));) {
		const char *found = value_of(line, key);

		if (found)
			(void)boolean_parse(found, value);
		has_text = true;
	}
	return has_text;
}

static int compare_drop_ins(const void *one, const void *other)
{
	const char *first = *(char *const *)one;
	const char *second = *(char *const *)other;
	int order = strcmp(basename(first), basename(second));

	/* If two have the same name, /etc is read after /run and /run after /usr, so /etc wins. */
	return order != 0 ? order : strcmp(second, first);
}

static bool logind_removes_ipc(void)
{
	auto_glob glob_t drop_ins = {};
	bool removes = true;

	/* The default differs between distributions, and logind.conf shows it in a comment. */
	bool installed = read_logind_setting(LOGIND_FILES, "#RemoveIPC", &removes);
	(void)read_logind_setting(LOGIND_FILES, "RemoveIPC", &removes);

	if (glob(LOGIND_DROP_INS, GLOB_BRACE, NULL, &drop_ins) == 0)
		qsort(drop_ins.gl_pathv, drop_ins.gl_pathc, sizeof(char *), compare_drop_ins);
	for (size_t i = 0; i < drop_ins.gl_pathc; i++)
		installed |= read_logind_setting(drop_ins.gl_pathv[i], "RemoveIPC", &removes);
	return installed && removes;
}

static void check_logind(struct audit *audit)
{
	if (!logind_removes_ipc())
		return;
	struct finding finding = {
		.name = "logind-removes-ipc",
		.problem = "when a user logs out, logind removes the shared memory of their jobs",
		.where = "/etc/systemd/logind.conf.d/tidynode.conf, under [Login]",
		.fix = "RemoveIPC=no",
	};
	audit_add(audit, &finding);
}

void audit_node_software(struct audit *audit)
{
	check_kerberos(audit);
	check_sweeps(audit);
	audit_folders(audit);
	check_logind(audit);
}
