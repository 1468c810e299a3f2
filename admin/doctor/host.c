/* Other software on the node that works against jobs, or against private folders. */
#include <fnmatch.h>
#include <glob.h>
#include <mntent.h>
#include <string.h>

#include "admin/doctor/audit.h"
#include "admin/doctor/search.h"
#include "sys/scope.h"
#include "sys/units.h"

#define MOUNT_FILES "{/proc/self/mounts,/etc/fstab,/etc/auto.*}"
#define KERBEROS_FILES "{/etc/krb5.conf.d/*,/etc/krb5.conf}"
#define LOGIND_FILES "{/usr/lib,/etc}/systemd/logind.conf"
#define LOGIND_DROP_INS "{/usr/lib,/usr/local/lib,/run,/etc}/systemd/logind.conf.d/*.conf"

/* The value if LINE is KEY = VALUE, or else NULL. */
static const char *value_of(char *line, const char *key)
{
	char *equals = strchr(line, '=');
	const char *rest = text_after(line, key);

	return equals && rest && rest + strspn(rest, " \t") == equals ? text_trim(equals + 1)
								      : NULL;
}

static bool keeps_tickets_elsewhere(char *line, void *unused)
{
	const char *cache = value_of(line, "default_ccache_name");

	(void)unused;
	return cache && fnmatch("?(FILE:|DIR:)@(/tmp|%{TEMP})/*", cache, FNM_EXTMATCH) != 0;
}

static bool hides_tmp(const struct config *config)
{
	for (size_t i = 0; config->private.enabled && i < config->private.directories.count; i++)
		if (strcmp(config->private.directories.items[i], "/tmp") == 0)
			return true;
	return false;
}

static void check_kerberos(struct audit *audit)
{
	if (!audit->config || !hides_tmp(audit->config) ||
	    !search_files(MOUNT_FILES, search_mentions, "sec=krb5") ||
	    search_files(KERBEROS_FILES, keeps_tickets_elsewhere, NULL))
		return;
	struct finding finding = {
		.name = "private-beside-kerberos",
		.problem = "NFS uses Kerberos, and rpc.gssd cannot see tickets in a private /tmp",
		.where = "/etc/krb5.conf, under [libdefaults]",
		.mend = "default_ccache_name = KEYRING:persistent:%{uid}",
	};
	audit_add(audit, &finding);
}

/* From the mount table, since the folder itself may not answer. */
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
				"a swept folder is on a file server; if nodes share it, jobs on the others lose files",
			.where = CONFIG_DEFAULT_FILE,
		};
		finding_mend(&finding, "sweep '%s' { enabled = no }", ESCAPED(sweep->head.title));
		audit_add(audit, &finding);
	}
}

struct logind {
	bool installed;
	bool removes_ipc;
};

/* Distributions differ in the default, which each shows in a comment. */
static bool read_logind_default(char *line, void *data)
{
	struct logind *logind = data;
	const char *value = value_of(line, "#RemoveIPC");

	logind->installed = true;
	return value && boolean_parse(value, &logind->removes_ipc) == 0;
}

static bool read_logind_setting(char *line, void *data)
{
	struct logind *logind = data;
	const char *value = value_of(line, "RemoveIPC");

	logind->installed = true;
	if (value)
		(void)boolean_parse(value, &logind->removes_ipc);
	return false;
}

static int compare_names(const void *one, const void *other)
{
	const char *first = *(char *const *)one;
	const char *second = *(char *const *)other;
	int order = strcmp(basename(first), basename(second));

	/* Of two with the same name, the one in /etc wins over /run, and that over /usr. */
	return order != 0 ? order : strcmp(second, first);
}

static void check_logind(struct audit *audit)
{
	__attribute__((cleanup(globfree))) glob_t drop_ins = {};
	struct logind logind = { .removes_ipc = true };

	(void)search_files(LOGIND_FILES, read_logind_default, &logind);
	(void)search_files(LOGIND_FILES, read_logind_setting, &logind);
	if (glob(LOGIND_DROP_INS, GLOB_BRACE, NULL, &drop_ins) == 0)
		qsort(drop_ins.gl_pathv, drop_ins.gl_pathc, sizeof(char *), compare_names);
	for (size_t i = 0; i < drop_ins.gl_pathc; i++)
		(void)search_file(drop_ins.gl_pathv[i], read_logind_setting, &logind);

	if (!logind.installed || !logind.removes_ipc)
		return;
	struct finding finding = {
		.name = "logind-removes-ipc",
		.problem = "when a user logs out, logind removes the shared memory of their jobs",
		.where = "/etc/systemd/logind.conf.d/tidynode.conf, under [Login]",
		.mend = "RemoveIPC=no",
	};
	audit_add(audit, &finding);
}

void audit_host(struct audit *audit)
{
	check_kerberos(audit);
	check_sweeps(audit);
	check_logind(audit);
}
