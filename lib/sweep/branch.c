#include "sweep/branch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "sweep/mount.h"
#include "sys/scope.h"

#ifndef STATX_ATTR_MOUNT_ROOT
#define STATX_ATTR_MOUNT_ROOT 0x2000
#endif

enum {
	BLOCK_BYTES = 512,
};

/* Write "/NAME" so that it ends at END. Returns its start. */
static char *prepend(char *end, const char *name)
{
	for (size_t length = strlen(name); length > 0;)
		*--end = name[--length];
	*--end = '/';
	return end;
}

static const char *path_of(const struct walk *walk, const struct branch *parent, const char *name,
			   char buffer[static PATH_MAX])
{
	size_t root_length = strnlen(walk->root_path, PATH_MAX / 2);
	const char *limit = buffer + root_length + strlen("/...");
	char *start = buffer + PATH_MAX - 1;

	*start = '\0';
	if (!parent)
		return walk->root_path;
	start = prepend(start, name);
	for (; parent->parent && limit + strlen(parent->name) < start; parent = parent->parent)
		start = prepend(start, parent->name);
	if (parent->parent)
		start = prepend(start, "...");
	return memcpy(start - root_length, walk->root_path, root_length);
}

/* Record what came of the entry of PARENT that ITEM names. */
static void note(struct walk *walk, struct branch *parent, struct sweep_item item)
{
	char path[PATH_MAX];
	int none = 0;

	if (item.error == -ENOENT)
		return;
	if (item.error < 0) {
		item.verdict = SWEEP_FAILED;
		(void)atomic_compare_exchange_strong(&walk->first_error, &none, item.error);
	}
	if (parent && item.verdict != SWEEP_REMOVED)
		parent->occupied = true;
	if (sweep_wants_name(walk->sweep, &item))
		item.name = path_of(walk, parent, item.name, path);
	sweep_note(walk->sweep, &item);
}

void branch_fail(struct walk *walk, struct branch *branch, int error)
{
	branch->occupied = true;
	note(walk, branch->parent,
	     (struct sweep_item){ SWEEP_FOLDER, .error = error, .name = branch->name });
}

/* An empty NAME means FD itself. Answers from the cache, so a dead mount there cannot block us. */
static int inspect(int fd, const char *name, struct statx *stat)
{
	int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC;

	return statx(fd, name, flags, STATX_BASIC_STATS | STATX_BTIME, stat) < 0 ? -errno : 0;
}

static struct policy_entry describe(const struct branch *parent, const char *name,
				    const struct statx *stat)
{
	return (struct policy_entry){
		.name = name,
		.at_top = parent->depth == 0,
		.mode = stat->stx_mode,
		.uid = stat->stx_uid,
		.gid = stat->stx_gid,
		.accessed_s = stat->stx_atime.tv_sec,
		.modified_s = stat->stx_mtime.tv_sec,
		.changed_s = stat->stx_ctime.tv_sec,
		.born_s = stat->stx_mask & STATX_BTIME ? stat->stx_btime.tv_sec : 0,
	};
}

static enum sweep_verdict judge(struct walk *walk, const struct policy_entry *entry)
{
	if (walk->policy->rule != POLICY_BY_AGE)
		return policy_judge(walk->policy, entry);

	(void)pthread_mutex_lock(&walk->sweep->lock);
	enum sweep_verdict verdict = policy_judge(walk->policy, entry);
	(void)pthread_mutex_unlock(&walk->sweep->lock);
	return verdict;
}

static int remove_entry(const struct walk *walk, const struct branch *parent, const char *name,
			int flags)
{
	return walk->sweep->mode == SWEEP_ACT && unlinkat(parent->fd, name, flags) < 0 ? -errno : 0;
}

/*
 * Deal with a mount at NAME. Returns whether it is gone, so that what it covered can be swept.
 * A dry run cannot look under it, and counts an empty mount point of the given KIND.
 */
static bool clear_mount(struct walk *walk, struct branch *parent, const char *name,
			enum sweep_kind kind)
{
	bool acts = walk->sweep->mode == SWEEP_ACT;
	bool goes = walk->policy->detach_mounts && (!acts || mount_detach(parent->fd, name) == 0);

	note(walk, parent,
	     (struct sweep_item){ SWEEP_MOUNT, goes ? SWEEP_REMOVED : SWEEP_MOUNTED,
				  .name = name });
	if (goes && !acts)
		note(walk, parent, (struct sweep_item){ kind, SWEEP_REMOVED, .name = name });
	return goes && acts;
}

/* Returns false, having done nothing, at a mount. */
static bool sweep_plain_file(struct walk *walk, struct branch *parent, const char *name)
{
	struct statx stat;
	struct sweep_item item = { SWEEP_FILE, .name = name };

	item.error = inspect(parent->fd, name, &stat);
	if (item.error == 0) {
		if (stat.stx_attributes & STATX_ATTR_MOUNT_ROOT)
			return false;

		struct policy_entry entry = describe(parent, name, &stat);
		item.verdict = judge(walk, &entry);
		item.uid = stat.stx_uid;
		item.bytes = stat.stx_blocks * BLOCK_BYTES;
		if (item.verdict == SWEEP_REMOVED)
			item.error = remove_entry(walk, parent, name, 0);
	}
	/* Before Linux 5.8, and on a user's FUSE, a mount shows only as an error. */
	if (item.error < 0 && mount_is_at(parent->fd, name))
		return false;
	note(walk, parent, item);
	return true;
}

void branch_sweep_file(struct walk *walk, struct branch *branch, const char *name)
{
	while (!sweep_plain_file(walk, branch, name) && clear_mount(walk, branch, name, SWEEP_FILE))
		continue;
}

struct branch *branch_new(struct walk *walk, struct branch *parent, const char *name)
{
	size_t size = strlen(name) + 1;
	struct branch *branch = calloc(1, sizeof(*branch) + size);
	if (!branch) {
		note(walk, parent,
		     (struct sweep_item){ SWEEP_FOLDER, .error = -ENOMEM, .name = name });
		return NULL;
	}
	memcpy(branch->name, name, size);
	branch->fd = -1;
	branch->holds = 1;
	if (parent) {
		branch->parent = parent;
		branch->depth = parent->depth + 1;
		parent->holds++;
	}
	return branch;
}

struct branch *branch_root(struct walk *walk, int fd)
{
	auto_free struct branch *root = branch_new(walk, NULL, "");
	if (!root)
		return NULL;

	root->fd = mount_open_within(fd, ".");
	if (root->fd < 0) {
		branch_fail(walk, root, root->fd);
		return NULL;
	}
	return take_pointer(root);
}

/* Inode numbers are soon reused, but not within the same instant. */
static uint64_t identity_of(const struct statx *stat)
{
	uint64_t born_ns = stat->stx_mask & STATX_BTIME ? stat->stx_btime.tv_nsec : 0;

	return stat->stx_ino ^ (born_ns << 32);
}

/* The folder that we hold is judged, not its name, which may mean another by now. */
static int judge_folder(struct walk *walk, struct branch *branch, int fd)
{
	struct statx stat;
	int rc = inspect(fd, "", &stat);
	if (rc < 0)
		return rc;

	struct policy_entry entry = describe(branch->parent, branch->name, &stat);
	entry.has_acl = (entry.mode & (S_IXGRP | S_IXOTH)) == S_IXGRP &&
			fgetxattr(fd, "system.posix_acl_access", NULL, 0) > 0;
	branch->verdict = judge(walk, &entry);
	branch->uid = stat.stx_uid;
	branch->identity = identity_of(&stat);
	return 0;
}

static int open_folder(struct walk *walk, struct branch *branch)
{
	int fd;

	do
		fd = mount_open_within(branch->parent->fd, branch->name);
	while (fd == -EXDEV && clear_mount(walk, branch->parent, branch->name, SWEEP_FOLDER));
	return fd;
}

bool branch_enter(struct walk *walk, struct branch *branch)
{
	struct branch *parent = branch->parent;
	if (parent->fd < 0) /* see regain_parent() */
		return false;

	auto_close int fd = open_folder(walk, branch);
	int rc = fd < 0 ? fd : judge_folder(walk, branch, fd);
	if (rc == -ENOTDIR)
		branch_sweep_file(walk, parent, branch->name);
	else if (rc < 0 && rc != -EXDEV)
		branch_fail(walk, branch, rc);
	if (rc < 0)
		return false;

	branch->entered = true;
	if (!policy_enters(branch->verdict))
		return false;
	branch->fd = take_fd(&fd);
	if (parent->depth >= BRANCH_DEEP)
		close_fdp(&parent->fd);
	return true;
}

/*
 * If BRANCH was moved, ".." leads somewhere else, perhaps out of the tree. Then the deep folders
 * above it stay without a descriptor, and what is left in them waits for another sweep.
 */
static int regain_parent(const struct branch *branch)
{
	struct statx stat;
	auto_close int fd = mount_open_within(branch->fd, "..");
	int rc = fd < 0 ? fd : inspect(fd, "", &stat);

	if (rc == -ENOENT || (rc == 0 && identity_of(&stat) != branch->parent->identity))
		return -ESTALE;
	if (rc == 0)
		branch->parent->fd = take_fd(&fd);
	return rc;
}

static void remove_folder(struct walk *walk, const struct branch *branch)
{
	struct sweep_item item = { SWEEP_FOLDER, branch->verdict, .uid = branch->uid,
				   .name = branch->name };

	if (item.verdict == SWEEP_REMOVED && branch->occupied)
		item.verdict = SWEEP_NOT_EMPTY;
	if (item.verdict == SWEEP_REMOVED)
		item.error = remove_entry(walk, branch->parent, branch->name, AT_REMOVEDIR);
	/* In a shared folder, what someone has put there since is no fault. */
	if (item.error == -ENOTEMPTY && walk->policy->rule != POLICY_EVERYTHING) {
		item.verdict = SWEEP_NOT_EMPTY;
		item.error = 0;
	}
	note(walk, branch->parent, item);
}

static void leave(struct walk *walk, struct branch *branch)
{
	int rc = branch->parent->fd < 0 && branch->fd >= 0 ? regain_parent(branch) : 0;

	close_fdp(&branch->fd);
	if (rc < 0)
		branch_fail(walk, branch, rc);
	else if (branch->parent->fd < 0)
		branch->parent->occupied = true;
	else
		remove_folder(walk, branch);
}

void branch_release(struct walk *walk, struct branch *branch)
{
	while (branch && --branch->holds == 0) {
		struct branch *parent = branch->parent;

		if (branch->entered)
			leave(walk, branch);
		close_fdp(&branch->fd);
		free(branch);
		branch = parent;
	}
}
