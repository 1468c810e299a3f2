#include "sweep/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sweep/mount.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	MAX_ATTEMPTS = 100,
};

/* Returns 0, -EEXIST if FOLDER is someone else's, or -errno. */
static int adopt(const struct place *parent, const struct place *folder, const struct claim *claim,
		 bool made)
{
	/* Another Prolog may be claiming it too, and fills it only once it has given it away. */
	bool is_new = (made && parent->trusted) || folder_is_empty(folder->fd);
	struct stat stat;
	if (fstat(folder->fd, &stat) < 0)
		return -errno;
	if (stat.st_uid == claim->uid && (!made || claim->uid != 0))
		return 0;

	/* Ours, but not root's: the file server does not let root be root. */
	if (made && parent->trusted && stat.st_uid != 0)
		return -EPERM;
	/*
	 * Where users can rename, they may have put one of root's in the place of ours. An empty
	 * one is no gift, and may also be what an interrupted run left.
	 */
	if (stat.st_uid != 0 || !is_new)
		return -EEXIST;
	if (fchmod(folder->fd, claim->mode) < 0 || fchown(folder->fd, claim->uid, claim->gid) < 0)
		return -errno;
	return 0;
}

/* Returns 0, -EEXIST if something is in the way, -EAGAIN if it has just gone, or -errno. */
static int try_claim(struct place *place, const char *name, const struct claim *claim)
{
	bool made = mkdirat(place->fd, name, claim->uid == 0 ? claim->mode : S_IRWXU) == 0;
	if (!made && errno != EEXIST)
		return -errno;

	auto_place struct place folder = PLACE_NONE;
	int rc = place_copy(&folder, place);
	if (rc == 0)
		rc = place_enter(&folder, name);
	if (rc == 0)
		rc = adopt(place, &folder, claim, made);
	if (rc == -ENOENT)
		return -EAGAIN;
	if (rc < 0)
		return rc == -ENOTDIR || rc == -EXDEV ? -EEXIST : rc;

	if (claim->uid != 0)
		folder.trusted = folder.sealed = false;
	return place_copy(place, &folder);
}

bool claim_is_unfinished(const struct place *place, const char *name)
{
	auto_close int fd = mount_open_within(place->fd, name);
	struct stat stat;

	if (fd < 0)
		return fd == -ENOENT;
	return fstat(fd, &stat) == 0 && stat.st_uid == 0 &&
	       (stat.st_mode & ACCESSPERMS) == S_IRWXU && folder_is_empty(fd);
}

/* Asked in the order in which a claim goes, so that one under way is not missed. */
static bool is_claimed(const struct place *place, const char *name, uid_t uid)
{
	struct stat stat;

	return claim_is_unfinished(place, name) ||
	       (fstatat(place->fd, name, &stat, AT_SYMLINK_NOFOLLOW) == 0 &&
		S_ISDIR(stat.st_mode) && stat.st_uid == uid);
}

static int displace(const struct place *place, const char *name, uid_t uid)
{
	char aside[NAME_MAX + 1];
	unsigned number;

	if (getrandom(&number, sizeof(number), GRND_NONBLOCK) < 0)
		number = (unsigned)getpid();
	(void)text_format(aside, sizeof(aside), "%.200s.displaced.%u", name, number);
	if (renameat(place->fd, name, place->fd, aside) < 0) {
		if (errno == EBUSY)
			return mount_detach(place->fd, name);
		return errno == ENOENT ? 0 : -errno;
	}

	/* Another run may have cleared the way since we looked. Then this is its folder. */
	if (is_claimed(place, aside, uid))
		(void)renameat(place->fd, aside, place->fd, name);
	return 0;
}

int claim_folder(struct place *place, const char *name, const struct claim *claim)
{
	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		int rc = try_claim(place, name, claim);
		if (rc != -EEXIST && rc != -EAGAIN)
			return rc;

		rc = rc == -EEXIST ? displace(place, name, claim->uid) : 0;
		if (rc < 0)
			return rc;
	}
	return -EEXIST;
}
