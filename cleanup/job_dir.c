#include "cleanup/job_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "cleanup/destroy.h"
#include "cleanup/storage.h"
#include "cleanup/tree.h"
#include "state/trash.h"
#include "sys/scope.h"
#include "sys/units.h"

enum {
	SHARED_MODE = 0755,
	PRIVATE_MODE = 0700,
	MAX_ATTEMPTS = 100,
};

/* Making one folder in a place where users may have got there first, and may still be at work. */

struct ownership {
	uid_t uid;
	gid_t gid;
	mode_t mode;
};

static const struct ownership roots_alone = { .mode = PRIVATE_MODE };

/* Returns 0, -EEXIST if FOLDER is someone else's, or -errno. */
static int adopt(const struct safe_dir *parent, const struct safe_dir *folder,
		 const struct ownership *owner, bool made)
{
	/* Another Prolog may be making it too, and fills it only once it has given it away. */
	bool is_new = (made && parent->trusted) || folder_is_empty(folder->fd);
	struct stat stat;
	if (fstat(folder->fd, &stat) < 0)
		return -errno;
	if (stat.st_uid == owner->uid && (!made || owner->uid != 0))
		return 0;

	/* We made it, yet it is not root's: the file server squashes root. */
	if (made && parent->trusted && stat.st_uid != 0)
		return -EPERM;
	/*
	 * Where users can rename, they may have put one of root's in the place of ours, to be given
	 * it. An empty one is safe to give away, and may also be what an interrupted run left.
	 */
	if (stat.st_uid != 0 || !is_new)
		return -EEXIST;
	if (fchmod(folder->fd, owner->mode) < 0 || fchown(folder->fd, owner->uid, owner->gid) < 0)
		return -errno;
	return 0;
}

/* Returns as safe_mkdir() does, -EEXIST if something is in the way, or -EAGAIN if that has gone. */
static int try_mkdir(enum sweep_mode mode, struct safe_dir *dir, const char *name,
		     const struct ownership *owner)
{
	int rc = destroy_mkdir(mode, dir->fd, name, owner->uid == 0 ? owner->mode : S_IRWXU);
	bool made = rc == 0;
	if (!made && rc != -EEXIST)
		return rc;

	auto_safe_dir struct safe_dir folder = SAFE_DIR_NONE;
	rc = safe_dir_copy(&folder, dir);
	if (rc == 0)
		rc = safe_dir_enter(&folder, name);
	if (rc == 0)
		rc = adopt(dir, &folder, owner, made);
	if (rc == -ENOENT)
		return -EAGAIN;
	if (rc < 0)
		return rc == -ENOTDIR || rc == -EXDEV ? -EEXIST : rc;

	if (owner->uid != 0)
		folder.trusted = folder.root_only = false;
	return safe_dir_copy(dir, &folder);
}

/* Whether NAME is missing, or is as try_mkdir() has it before giving it away. */
static bool is_half_made(const struct safe_dir *dir, const char *name)
{
	auto_close int fd = mount_open_within(dir->fd, name);
	struct stat stat;

	if (fd < 0)
		return fd == -ENOENT;
	return fstat(fd, &stat) == 0 && stat.st_uid == 0 &&
	       (stat.st_mode & ACCESSPERMS) == S_IRWXU && folder_is_empty(fd);
}

/* The tests are in the order in which a folder is made, so that one in between is not missed. */
static bool is_made_for(const struct safe_dir *dir, const char *name, uid_t uid)
{
	struct stat stat;

	return is_half_made(dir, name) ||
	       (fstatat(dir->fd, name, &stat, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(stat.st_mode) &&
		stat.st_uid == uid);
}

/* What is in the way may be a bystander's, so it is not removed. */
static int rename_aside(enum sweep_mode mode, const struct safe_dir *dir, const char *name,
			uid_t uid)
{
	char aside[NAME_MAX + 1];
	unsigned number;

	if (getrandom(&number, sizeof(number), GRND_NONBLOCK) < 0)
		number = (unsigned)getpid();
	(void)text_format(aside, sizeof(aside), "%.200s.displaced.%u", name, number);

	int rc = destroy_rename(mode, dir->fd, name, aside);
	if (rc == -EBUSY)
		return destroy_mount(mode, dir->fd, name);
	/* Another run may have cleared the way since we looked. Then this is its folder. */
	if (rc == 0 && is_made_for(dir, aside, uid))
		(void)destroy_rename(mode, dir->fd, aside, name);
	return rc == -ENOENT ? 0 : rc;
}

/*
 * Move DIR into its folder NAME, which then belongs to OWNER's uid. One that does already is left
 * as it is. Returns 0, DESTROY_SKIPPED, or -errno: -ENOENT if DIR itself has been removed.
 */
static int safe_mkdir(enum sweep_mode mode, struct safe_dir *dir, const char *name,
		      const struct ownership *owner)
{
	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		int rc = try_mkdir(mode, dir, name, owner);
		if (rc != -EEXIST && rc != -EAGAIN)
			return rc;

		rc = rc == -EEXIST ? rename_aside(mode, dir, name, owner->uid) : 0;
		if (rc < 0)
			return rc;
	}
	return -EEXIST;
}

int job_dir_make_root_only(struct safe_dir *dir, const char *name)
{
	return safe_mkdir(SWEEP_ACT, dir, name, &roots_alone);
}

/* The path to a job's folder. */

struct parent_walk {
	const struct job_dir *folder;
	const char *name; /* its last component */
	enum sweep_mode mode;
	struct safe_dir parent;
	struct safe_dir trash_home; /* the last trusted folder on the way */
	bool users_own;		    /* the user's own folders have begun */
};

static void parent_walk_close(struct parent_walk *walk)
{
	safe_dir_close(&walk->parent);
	safe_dir_close(&walk->trash_home);
}

#define auto_parent_walk __attribute__((cleanup(parent_walk_close)))

/* Begin to walk the PATH to FOLDER's parent. */
static int parent_walk_start(struct parent_walk *walk, struct safe_path *path,
			     const struct job_dir *folder, enum sweep_mode mode)
{
	char parent[PATH_MAX];
	const char *slash = strrchr(folder->path, '/');

	*walk = (struct parent_walk){ folder, .mode = mode, .parent.fd = -1, .trash_home.fd = -1 };
	if (!slash || slash[1 + strspn(slash + 1, ".")] == '\0')
		return -EINVAL;
	if (strlen(folder->path) >= sizeof(parent))
		return -ENAMETOOLONG;

	walk->name = slash + 1;
	(void)text_copy(parent, (size_t)(walk->name - folder->path) + 1, folder->path);
	safe_path_start(path, &walk->parent, parent);
	return path->rc;
}

static bool is_named_after_user(const struct job_dir *folder, const char *name)
{
	int64_t uid;

	return (folder->user && strcmp(name, folder->user) == 0) ||
	       number_parse(name, folder->uid, folder->uid, &uid) == 0;
}

/* Users can mount on a folder of their own. That would hide the job's, and refuse or hang us. */
static int detach_users_mounts(struct parent_walk *walk, const struct safe_dir *dir,
			       const char *name)
{
	int rc = 0;

	walk->users_own |= is_named_after_user(walk->folder, name);
	while (rc == 0 && walk->users_own && mount_owner(dir->fd, name) != 0)
		rc = destroy_mount(walk->mode, dir->fd, name);
	return rc == DESTROY_SKIPPED ? -EXDEV : rc;
}

/* Whether what is at NAME, now or a moment later, may be a user's doing. */
static bool user_may_have_made(const struct safe_dir *dir, const char *name)
{
	struct stat stat;

	if (dir->root_only || mount_is_at(dir->fd, name))
		return false;
	if (fstatat(dir->fd, name, &stat, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT;
	return stat.st_uid != 0 || (!S_ISDIR(stat.st_mode) && !dir->trusted);
}

/* Making a job's folder. */

static int enter_or_make(struct parent_walk *walk, const char *name)
{
	struct safe_dir *dir = &walk->parent;
	const struct job_dir *folder = walk->folder;
	const struct ownership users = { folder->uid, folder->gid, PRIVATE_MODE };
	const struct ownership roots = { .mode = SHARED_MODE };

	int rc = detach_users_mounts(walk, dir, name);
	if (rc < 0)
		return rc;
	if (walk->users_own && (user_may_have_made(dir, name) || is_half_made(dir, name)))
		return safe_mkdir(walk->mode, dir, name, &users);

	/* In /tmp a user may have been first, with a file that would fail everybody's jobs. */
	rc = safe_dir_enter(dir, name);
	if (rc != -ENOENT && !(rc == -ENOTDIR && user_may_have_made(dir, name)))
		return rc;
	return safe_mkdir(walk->mode, dir, name, walk->users_own ? &users : &roots);
}

/* The tmpfs of a folder that was made before is no mount that is in the way. */
static int open_users_tmpfs(const struct parent_walk *walk)
{
	auto_close int fd = storage_open_tmpfs(walk->parent.fd, walk->name);
	struct stat stat;

	return fd >= 0 && fstat(fd, &stat) == 0 && stat.st_uid == walk->folder->uid ? take_fd(&fd)
										    : -ENOENT;
}

static int try_make(const struct job_dir *folder)
{
	const struct ownership users = { folder->uid, folder->gid, PRIVATE_MODE };
	auto_parent_walk struct parent_walk walk;
	struct safe_path path;

	int rc = parent_walk_start(&walk, &path, folder, SWEEP_ACT);
	if (rc < 0)
		return rc;
	while (safe_path_next(&path, &walk.parent))
		path.rc = enter_or_make(&walk, path.name);

	int tmpfs_fd = path.rc ?: open_users_tmpfs(&walk);
	if (tmpfs_fd >= 0)
		return tmpfs_fd;

	rc = path.rc ?: safe_mkdir(walk.mode, &walk.parent, walk.name, &users);
	if (rc < 0)
		return rc;
	return fchmod(walk.parent.fd, PRIVATE_MODE) < 0 ? -errno : take_fd(&walk.parent.fd);
}

/* A parent can change under us: its owner removes it, or another run puts it right. */
int job_dir_make(const struct job_dir *folder)
{
	int fd = -ENOENT;

	for (int attempt = 0; (fd == -ENOENT || fd == -ENOTDIR) && attempt < MAX_ATTEMPTS;
	     attempt++)
		fd = try_make(folder);
	return fd;
}

/* Removing a job's folder. */

static int open_parent(struct parent_walk *walk, const struct job_dir *folder, enum sweep_mode mode)
{
	struct safe_dir *dir = &walk->parent;
	struct safe_path path;

	int rc = parent_walk_start(walk, &path, folder, mode);
	if (rc < 0)
		return rc;
	while (safe_path_next(&path, dir)) {
		path.rc =
			detach_users_mounts(walk, dir, path.name) ?: safe_dir_enter(dir, path.name);
		if (path.rc == 0 && dir->trusted)
			path.rc = safe_dir_copy(&walk->trash_home, dir);
	}
	return path.rc;
}

bool job_dir_is_provided(const struct job_dir *folder)
{
	auto_parent_walk struct parent_walk walk;
	const struct safe_dir *parent = &walk.parent;

	return open_parent(&walk, folder, SWEEP_DRY_RUN) == 0 && !is_half_made(parent, walk.name) &&
	       (parent->root_only || is_made_for(parent, walk.name, folder->uid));
}

/* The result for a folder whose parent could not be opened. */
static int unreached(struct sweep *sweep, const struct job_dir *folder, int error)
{
	if (error == -ENOENT || error == -ENOTDIR || error == -EXDEV)
		return 0;

	sweep_note(sweep, &(struct sweep_item){ SWEEP_FOLDER, SWEEP_FAILED, error, folder->uid,
						.name = folder->path });
	return error;
}

static int remove_now(struct sweep *sweep, const struct parent_walk *walk)
{
	struct uid_set owners = rules_job_dir_owners(walk->folder->uid, walk->parent.trusted);
	struct file_rule rule = { FILES_ALL, .uids = &owners };

	/* An interrupted Prolog leaves an empty folder of root's, which the rule would spare here.
	 */
	if (!walk->parent.trusted && is_half_made(&walk->parent, walk->name))
		(void)destroy_empty_dir(sweep->mode, walk->parent.fd, walk->name);
	return tree_sweep(sweep, &walk->parent, walk->name, &rule);
}

int job_dir_remove(struct sweep *sweep, const struct job_dir *folder)
{
	auto_parent_walk struct parent_walk walk;
	int rc = open_parent(&walk, folder, sweep->mode);

	return rc < 0 ? unreached(sweep, folder, rc) : remove_now(sweep, &walk);
}

static bool is_in_memory(int fd)
{
	struct statfs fs;
	if (fstatfs(fd, &fs) < 0)
		return true;

	uint32_t type = (uint32_t)fs.f_type;
	return type == TMPFS_MAGIC || type == HUGETLBFS_MAGIC || type == RAMFS_MAGIC;
}

static bool suits_trash(const struct parent_walk *walk, int fd)
{
	struct uid_set owners = rules_job_dir_owners(walk->folder->uid, walk->parent.trusted);
	struct stat stat;

	return walk->trash_home.fd >= 0 && walk->trash_home.crossings == walk->parent.crossings &&
	       fstat(fd, &stat) == 0 && uid_set_has(&owners, stat.st_uid) && !is_in_memory(fd) &&
	       !folder_is_empty(fd);
}

static bool move_to_trash(struct sweep *sweep, const struct parent_walk *walk)
{
	const struct job_dir *folder = walk->folder;
	auto_safe_dir struct safe_dir trash = SAFE_DIR_NONE;
	auto_close int fd = mount_open_within(walk->parent.fd, walk->name);
	if (fd < 0 || !suits_trash(walk, fd))
		return false;

	int rc = safe_dir_copy(&trash, &walk->trash_home)
			 ?: safe_mkdir(sweep->mode, &trash, TRASH_NAME, &roots_alone)
			    ?: trash_verify(&trash);
	if (rc < 0 || destroy_move_to_trash(sweep->mode, walk->parent.fd, walk->name, fd, trash.fd,
					    folder->job_id) < 0)
		return false;

	sweep_note(sweep, &(struct sweep_item){ SWEEP_FOLDER, SWEEP_TRASHED, .uid = folder->uid,
						.name = folder->path });
	return true;
}

/* Only if empty: on a file system that nodes share, the job's other nodes may still be in there. */
static void remove_own_parents(enum sweep_mode mode, const struct job_dir *folder)
{
	char path[PATH_MAX];
	struct job_dir parent = *folder;

	parent.path = path;
	(void)text_copy(path, sizeof(path), folder->path);
	for (char *slash; parent.own_parents-- > 0 && (slash = strrchr(path, '/'));) {
		auto_parent_walk struct parent_walk walk;
		*slash = '\0';
		if (open_parent(&walk, &parent, mode) == 0)
			(void)destroy_empty_dir(mode, walk.parent.fd, walk.name);
	}
}

int job_dir_discard(struct sweep *sweep, const struct job_dir *folder, char trash[PATH_MAX])
{
	auto_parent_walk struct parent_walk walk;
	int rc = open_parent(&walk, folder, sweep->mode);
	if (rc < 0)
		rc = unreached(sweep, folder, rc);
	else if (!move_to_trash(sweep, &walk))
		rc = remove_now(sweep, &walk);
	remove_own_parents(sweep->mode, folder);

	struct safe_dir *home = &walk.trash_home;
	bool exists =
		home->fd >= 0 && safe_dir_enter(home, TRASH_NAME) == 0 && trash_verify(home) == 0;
	(void)text_copy(trash, PATH_MAX, exists ? home->path : "");
	return rc;
}
