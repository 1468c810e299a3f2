/* The mount check: a file system is mounted with the right source, type and options, and answers.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "check/match.h"
#include "sys/safe_dir.h"
#include "sys/scope.h"

enum mount_state {
	EITHER,
	READ_ONLY,
	READ_WRITE,
};

struct mount_settings {
	const char *type; /* a pattern, as the next two are; NULL if any will do */
	const char *source;
	struct config_list options;
	enum mount_state state; /* as the mount table has it */
	bool writable;
	bool must_answer; /* if not, the path is never touched */
};

static const struct config_choice read_only_choices[] = {
	{ "yes", READ_ONLY },
	{ "no", READ_WRITE },
	{},
};

static const char *validate_type(char *text)
{
	bool is_regex = text[*text == '!'] == '/';

	return match_validate(text) ?: is_regex ? NULL : config_validate_word(text);
}

#define KEY(key, type, field) CONFIG_CHECK_KEY(key, type, struct mount_settings, field)

static const struct config_key keys[] = {
	{ KEY("type", STRING, type), .validate = validate_type },
	{ KEY("source", STRING, source), .validate = match_validate },
	{ KEY("options", LIST, options) },
	{ KEY("read_only", CHOICE, state), .choices = read_only_choices },
	{ KEY("writable", BOOL, writable), .default_text = "no" },
	{ KEY("must_answer", BOOL, must_answer), .default_text = "yes" },
	{},
};

static const char *validate(const void *record)
{
	const struct config_check *check = record;
	const struct mount_settings *settings = check->settings;

	if (settings->writable && settings->state == READ_ONLY)
		return "it cannot be both writable and read_only";
	if (settings->writable && !settings->must_answer)
		return "writable tries a write, so it needs must_answer; read_only = no does not";
	return match_validate_all(&settings->options);
}

struct mount_entry {
	char type[64]; /* empty if nothing is mounted */
	char source[PATH_MAX];
	char options[PATH_MAX];
	bool read_only;
};

static FILE *open_mounts(const struct probe *probe)
{
	char path[PATH_MAX];

	(void)text_format(path, sizeof(path), "%s/proc/self/mounts", probe->root);
	return fopen(path, "re");
}

/* The last mount on a path hides the others. */
static int find_mount(const struct probe *probe, const char *path, struct mount_entry *mount)
{
	auto_fclose FILE *mounts = open_mounts(probe);
	if (!mounts)
		return -errno;

	*mount = (struct mount_entry){ 0 };
	for (const struct mntent *entry; (entry = getmntent(mounts));) {
		if (strcmp(entry->mnt_dir, path) != 0)
			continue;
		(void)text_copy(mount->type, sizeof(mount->type), entry->mnt_type);
		(void)text_copy(mount->source, sizeof(mount->source), entry->mnt_fsname);
		(void)text_copy(mount->options, sizeof(mount->options), entry->mnt_opts);
		mount->read_only = hasmntopt(entry, MNTOPT_RO);
	}
	return 0;
}

/*
 * statfs() triggers an automount and is never answered from a cache, but it can succeed where the
 * export itself has gone stale. Asking for fresh attributes finds that.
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

/* The table still lists a mount after another mount, on a folder above it, has hidden it. */
static bool is_hidden(const char *resolved)
{
	char parent[PATH_MAX];
	const char *name = strrchr(resolved, '/') + 1;

	(void)text_format(parent, sizeof(parent), "%.*s", (int)(name - resolved), resolved);
	auto_close int parent_fd = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return *name && parent_fd >= 0 && !mount_is_at(parent_fd, name);
}

/*
 * Try a write that leaves no file behind. The table goes on saying rw after ext4 has met an error
 * on a newer kernel, and when a server has made its export read-only. Returns 0 or -errno.
 */
static int try_write(const char *path, const char *type)
{
	auto_close int unnamed = open(path, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	if (unnamed >= 0)
		return 0;
	if (errno != EOPNOTSUPP)
		return -errno;

	/* On Lustre or GPFS, a change to the top folder would take its lock from every node. */
	if (!text_after(type, "nfs"))
		return access(path, W_OK) < 0 ? -errno : 0;

	/* An NFS client answers access() from its cache, so the folder's access time is set. */
	const struct timespec times[] = { { .tv_nsec = UTIME_NOW }, { .tv_nsec = UTIME_OMIT } };
	return utimensat(AT_FDCWD, path, times, 0) < 0 ? -errno : 0;
}

/* A server that refuses root is sound, and a full file system is for the space check to find. */
static void check_write(struct probe *probe, const char *type)
{
	int rc = try_write(probe->check->head.title, type);

	if (rc == -EROFS || rc == -EIO || rc == -EUCLEAN || rc == -ESHUTDOWN)
		probe_fail(probe, "expected rw, but a write gave: %s", strerror(-rc));
}

/* A plain name is one option. Any other pattern is for all of them, with their commas. */
static bool has_option(const struct mount_entry *mount, const char *pattern)
{
	const char *name = pattern + (*pattern == '!');
	struct mntent entry = { .mnt_opts = (char *)mount->options };

	if (*name == '/' || strpbrk(name, "*?["))
		return match_text(pattern, mount->options);
	return (hasmntopt(&entry, name) != NULL) == (name == pattern);
}

static void compare(struct probe *probe, const struct mount_entry *mount)
{
	const struct mount_settings *settings = probe->check->settings;
	const char *type = settings->type;

	probe_found(probe, "%s, %s", ESCAPED(mount->type), mount->read_only ? "ro" : "rw");
	if (!match_text(type, mount->type))
		probe_fail(probe, "expected type %s, found %s", type, ESCAPED(mount->type));
	if (!match_text(settings->source, mount->source))
		probe_fail(probe, "expected source %s, found %s", settings->source,
			   ESCAPED(mount->source));
	for (size_t i = 0; i < settings->options.count; i++)
		if (!has_option(mount, settings->options.items[i]))
			probe_fail(probe, "expected option %s, found %s",
				   settings->options.items[i], ESCAPED(mount->options));
	if (settings->state == READ_ONLY && !mount->read_only)
		probe_fail(probe, "expected ro, found rw");
	else if ((settings->writable || settings->state == READ_WRITE) && mount->read_only)
		probe_fail(probe, "expected rw, found ro");
	else if (settings->writable)
		check_write(probe, mount->type);
}

static void run(struct probe *probe)
{
	const struct mount_settings *settings = probe->check->settings;
	const char *path = probe->check->head.title;
	int rc = settings->must_answer ? ask_server(path) : 0;
	if (rc < 0) {
		probe_fail(probe, "expected an answer, found: %s", strerror(-rc));
		return;
	}

	struct mount_entry mount = { 0 };
	auto_free char *resolved = settings->must_answer ? realpath(path, NULL) : NULL;
	rc = find_mount(probe, resolved ?: path, &mount);
	if (rc < 0)
		probe_fail(probe, "cannot read the mount table: %s", strerror(-rc));
	else if (!mount.type[0])
		probe_fail(probe, "expected a mount, found none");
	else if (resolved && is_hidden(resolved))
		probe_fail(probe, "expected a mount, found it hidden by a mount above it");
	else
		compare(probe, &mount);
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
static bool is_hidden_or_automounted(const struct probe *probe, const char *path, size_t index)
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
		if (holds_data(entry) && !is_hidden_or_automounted(probe, entry->mnt_dir, i))
			(void)fprintf(out, "mount '%s' { type = %s  writable = %s }\n",
				      entry->mnt_dir, entry->mnt_type,
				      hasmntopt(entry, MNTOPT_RO) ? "no" : "yes");
}

const struct check_kind check_kind_mount = {
	.section = { CONFIG_CHECK_SECTION("mount", keys, struct mount_settings),
		     .validate_title = config_validate_path, .validate = validate },
	.run = run,
	.suggest = suggest,
};
