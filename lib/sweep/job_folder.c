#include "sweep/job_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "sweep/claim.h"
#include "sweep/mount.h"
#include "sweep/trash.h"
#include "sweep/tree.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

enum {
	SHARED_MODE = 0755,
	PRIVATE_MODE = 0700,
	MAX_WALKS = 100,
};

/* The way to a job's folder. */
struct approach {
	const struct job_folder *folder;
	const char *name; /* its last component */
	enum sweep_mode mode;
	struct place parent;
	struct place trash_home; /* the last trusted place on the way */
	bool users_own;		 /* the user's own folders have begun */
};

static void approach_close(struct approach *approach)
{
	place_close(&approach->parent);
	place_close(&approach->trash_home);
}

#define auto_approach __attribute__((cleanup(approach_close)))

static int approach_open(struct approach *approach, const struct job_folder *folder,
			 enum sweep_mode mode, place_step *step)
{
	char parent[PATH_MAX];
	const char *slash = strrchr(folder->path, '/');

	*approach = (struct approach){ folder, .mode = mode, .parent.fd = -1, .trash_home.fd = -1 };
	if (!slash || slash[1 + strspn(slash + 1, ".")] == '\0')
		return -EINVAL;
	if (strlen(folder->path) >= sizeof(parent))
		return -ENAMETOOLONG;

	approach->name = slash + 1;
	(void)text_copy(parent, (size_t)(approach->name - folder->path) + 1, folder->path);
	return place_walk(&approach->parent, parent, step, approach);
}

static bool bears_users_name(const struct job_folder *folder, const char *name)
{
	int64_t uid;

	return (folder->user && strcmp(name, folder->user) == 0) ||
	       number_parse(name, folder->uid, folder->uid, &uid) == 0;
}

/* Users can mount on a folder of their own. That would hide the job's, and refuse or hang us. */
static int uncover(struct approach *approach, const struct place *place, const char *name)
{
	int rc = 0;

	approach->users_own |= bears_users_name(approach->folder, name);
	while (rc == 0 && approach->users_own && mount_is_users(place->fd, name))
		rc = approach->mode == SWEEP_ACT ? mount_detach(place->fd, name) : -EXDEV;
	return rc;
}

/* Whether what is at NAME, now or a moment later, may be a user's doing. */
static bool is_exposed(const struct place *place, const char *name)
{
	struct stat stat;

	if (place->sealed || mount_is_at(place->fd, name))
		return false;
	if (fstatat(place->fd, name, &stat, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT;
	return stat.st_uid != 0 || (!S_ISDIR(stat.st_mode) && !place->trusted);
}

static int enter_or_make(struct place *place, const char *name, void *data)
{
	struct approach *approach = data;
	const struct job_folder *folder = approach->folder;
	const struct claim users = { folder->uid, folder->gid, PRIVATE_MODE };
	const struct claim roots = { .mode = SHARED_MODE };

	int rc = uncover(approach, place, name);
	if (rc < 0)
		return rc;
	if (approach->users_own && (is_exposed(place, name) || claim_is_unfinished(place, name)))
		return claim_folder(place, name, &users);

	/* In /tmp a user may have been first, with a file that would fail everybody's jobs. */
	rc = place_enter(place, name);
	if (rc != -ENOENT && !(rc == -ENOTDIR && is_exposed(place, name)))
		return rc;
	return claim_folder(place, name, approach->users_own ? &users : &roots);
}

static int try_make(const struct job_folder *folder)
{
	const struct claim users = { folder->uid, folder->gid, PRIVATE_MODE };
	auto_approach struct approach approach;

	int rc = approach_open(&approach, folder, SWEEP_ACT, enter_or_make);
	if (rc == 0)
		rc = claim_folder(&approach.parent, approach.name, &users);
	if (rc < 0)
		return rc;
	return fchmod(approach.parent.fd, PRIVATE_MODE) < 0 ? -errno : take_fd(&approach.parent.fd);
}

/* A parent can change under us: its owner removes it, or another run puts it right. */
int job_folder_make(const struct job_folder *folder)
{
	int fd = -ENOENT;

	for (int walk = 0; (fd == -ENOENT || fd == -ENOTDIR) && walk < MAX_WALKS; walk++)
		fd = try_make(folder);
	return fd;
}

static int enter_noting_trust(struct place *place, const char *name, void *data)
{
	struct approach *approach = data;
	int rc = uncover(approach, place, name);

	if (rc == 0)
		rc = place_enter(place, name);
	return rc == 0 && place->trusted ? place_copy(&approach->trash_home, place) : rc;
}

/* The result for a folder whose parent could not be opened. */
static int unreached(struct sweep *sweep, const struct job_folder *folder, int error)
{
	if (error == -ENOENT || error == -ENOTDIR || error == -EXDEV)
		return 0;

	sweep_note(sweep, &(struct sweep_item){ SWEEP_FOLDER, SWEEP_FAILED, error, folder->uid,
						.name = folder->path });
	return error;
}

/* Where users can rename, a folder of root's under the job's name may be any of root's. */
static struct uid_set rightful_owners(const struct approach *approach)
{
	return (struct uid_set){
		.uid = approach->folder->uid,
		.range_count = approach->parent.trusted,
		.ranges = { { 0, 0 } },
	};
}

static int remove_now(struct sweep *sweep, const struct approach *approach)
{
	struct uid_set owners = rightful_owners(approach);
	struct policy policy = { POLICY_EVERYTHING, .detach_mounts = true, .uids = &owners };

	/* Only as an empty folder: a user could swap it for one of root's that is not. */
	if (sweep->mode == SWEEP_ACT && !approach->parent.trusted &&
	    claim_is_unfinished(&approach->parent, approach->name))
		(void)unlinkat(approach->parent.fd, approach->name, AT_REMOVEDIR);
	return tree_sweep_entry(sweep, &approach->parent, approach->name, &policy);
}

int job_folder_remove(struct sweep *sweep, const struct job_folder *folder)
{
	auto_approach struct approach approach;
	int rc = approach_open(&approach, folder, sweep->mode, enter_noting_trust);

	return rc < 0 ? unreached(sweep, folder, rc) : remove_now(sweep, &approach);
}

static bool is_in_memory(int fd)
{
	struct statfs fs;
	if (fstatfs(fd, &fs) < 0)
		return true;

	uint32_t type = (uint32_t)fs.f_type;
	return type == TMPFS_MAGIC || type == HUGETLBFS_MAGIC || type == RAMFS_MAGIC;
}

static bool suits_trash(const struct approach *approach, int fd)
{
	struct uid_set owners = rightful_owners(approach);
	struct stat stat;

	return approach->trash_home.fd >= 0 &&
	       approach->trash_home.crossings == approach->parent.crossings &&
	       fstat(fd, &stat) == 0 && uid_set_has(&owners, stat.st_uid) && !is_in_memory(fd) &&
	       !folder_is_empty(fd);
}

static bool move_to_trash(struct sweep *sweep, const struct approach *approach)
{
	const struct job_folder *folder = approach->folder;
	auto_place struct place trash = PLACE_NONE;
	auto_close int fd = mount_open_within(approach->parent.fd, approach->name);
	if (fd < 0 || !suits_trash(approach, fd))
		return false;
	if (sweep->mode == SWEEP_ACT &&
	    (trash_make(&approach->trash_home, &trash) < 0 ||
	     trash_put(&trash, approach->parent.fd, approach->name, fd, folder->job_id) < 0))
		return false;

	sweep_note(sweep, &(struct sweep_item){ SWEEP_FOLDER, SWEEP_TRASHED, .uid = folder->uid,
						.name = folder->path });
	return true;
}

/* Only if empty: on a file system that nodes share, the job's other nodes may still be in there. */
static void remove_own_parents(const struct job_folder *folder)
{
	char path[PATH_MAX];
	struct job_folder parent = *folder;

	parent.path = path;
	(void)text_copy(path, sizeof(path), folder->path);
	for (char *slash; parent.own_parents-- > 0 && (slash = strrchr(path, '/'));) {
		auto_approach struct approach approach;
		*slash = '\0';
		if (approach_open(&approach, &parent, SWEEP_ACT, enter_noting_trust) == 0)
			(void)unlinkat(approach.parent.fd, approach.name, AT_REMOVEDIR);
	}
}

int job_folder_discard(struct sweep *sweep, const struct job_folder *folder, char trash[PATH_MAX])
{
	auto_approach struct approach approach;
	int rc = approach_open(&approach, folder, sweep->mode, enter_noting_trust);
	if (rc < 0)
		rc = unreached(sweep, folder, rc);
	else if (!move_to_trash(sweep, &approach))
		rc = remove_now(sweep, &approach);
	if (sweep->mode == SWEEP_ACT)
		remove_own_parents(folder);

	auto_place struct place found = PLACE_NONE;
	bool exists = approach.trash_home.fd >= 0 && trash_open(&approach.trash_home, &found) == 0;
	(void)text_copy(trash, PATH_MAX, exists ? found.path : "");
	return rc;
}
