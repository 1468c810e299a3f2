/* mount: a file system is mounted there, as it should be, and answers. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "health/probe.h"
#include "sys/scope.h"

struct mount {
	char type[64]; /* empty if nothing is mounted */
	bool read_only;
};

static FILE *open_mounts(const struct probe *probe)
{
	char path[PATH_MAX];

	(void)text_format(path, sizeof(path), "%s/proc/self/mounts", probe->root);
	return fopen(path, "re");
}

/* The last mount on a path hides the others. */
static int find_mount(const struct probe *probe, const char *path, struct mount *mount)
{
	auto_fclose FILE *mounts = open_mounts(probe);
	if (!mounts)
		return -errno;

	*mount = (struct mount){ 0 };
	for (const struct mntent *entry; (entry = getmntent(mounts));) {
		if (strcmp(entry->mnt_dir, path) != 0)
			continue;
		(void)text_copy(mount->type, sizeof(mount->type), entry->mnt_type);
		mount->read_only = hasmntopt(entry, MNTOPT_RO);
	}
	return 0;
}

/*
 * statfs() sets off an automount and is never answered from a cache, but it can succeed where the
 * export itself has gone stale, which fresh attributes show.
 */
static int ask_server(const char *path)
{
	struct statfs space;
	struct statx status;

	if (statfs(path, &space) == 0 &&
	    statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC, STATX_MTIME, &status) == 0)
		return 0;
	/* A server that refuses root has answered. */
	return errno == EACCES || errno == EPERM ? 0 : -errno;
}

static void judge(struct probe *probe, const struct mount *mount)
{
	const char *type = probe->check->mount.type;

	probe_found(probe, "%s, %s", ESCAPED(mount->type), mount->read_only ? "ro" : "rw");
	if (type && strcmp(type, mount->type) != 0)
		probe_fail(probe, "expected type %s, found %s", type, ESCAPED(mount->type));
	if (probe->check->mount.writable && mount->read_only)
		probe_fail(probe, "expected rw, found ro");
}

static void run(struct probe *probe)
{
	const char *path = probe->check->head.title;
	int rc = ask_server(path);
	if (rc < 0) {
		probe_fail(probe, "expected an answer, found: %s", strerror(-rc));
		return;
	}

	struct mount mount = { 0 };
	auto_free char *resolved = realpath(path, NULL);
	rc = find_mount(probe, resolved ?: path, &mount);
	if (rc < 0)
		probe_fail(probe, "cannot read the mount table: %s", strerror(-rc));
	else if (!mount.type[0])
		probe_fail(probe, "expected a mount, found none");
	else
		judge(probe, &mount);
}

static bool holds_data(const struct mntent *entry)
{
	static const char *const types[] = { "beegfs", "btrfs",	 "ceph",   "cifs", "ext3",
					     "ext4",   "gpfs",	 "lustre", "nfs",  "nfs4",
					     "panfs",  "wekafs", "xfs",	   "zfs" };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (strcmp(entry->mnt_type, types[i]) == 0)
			return probe_can_quote(entry->mnt_dir);
	return false;
}

/* Whether a later mount hides the entry at INDEX, or an automounter may take it away. */
static bool is_passing(const struct probe *probe, const char *path, size_t index)
{
	auto_fclose FILE *mounts = open_mounts(probe);
	char line[2 * PATH_MAX];
	struct mntent entry;

	for (size_t i = 0; mounts && getmntent_r(mounts, &entry, line, sizeof(line)); i++) {
		const char *rest = text_after(path, entry.mnt_dir);
		if (rest && !*rest && i > index)
			return true;
		if (rest && *rest == '/' && strcmp(entry.mnt_type, "autofs") == 0)
			return true;
	}
	return false;
}

static void suggest(const struct probe *probe, FILE *out)
{
	auto_fclose FILE *mounts = open_mounts(probe);
	const struct mntent *entry;

	for (size_t i = 0; mounts && (entry = getmntent(mounts)); i++)
		if (holds_data(entry) && !is_passing(probe, entry->mnt_dir, i))
			(void)fprintf(out, "mount '%s' { type = %s  writable = %s }\n",
				      entry->mnt_dir, entry->mnt_type,
				      hasmntopt(entry, MNTOPT_RO) ? "no" : "yes");
}

const struct check_kind mount_probe = { run, suggest };
