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

static int displace(const struct place *place, const char *name)
{
	char aside[NAME_MAX + 1];
	unsigned number;

	if (getrandom(&number, sizeof(number), GRND_NONBLOCK) < 0)
		number = (unsigned)getpid();
	(void)text_format(aside, sizeof(aside), "%.200s.displaced.%u", name, number);
	if (renameat(place->fd, name, place->fd, aside) == 0 || errno == ENOENT)
		return 0;
	return errno == EBUSY ? mount_detach(place->fd, name) : -errno;
}

int claim_folder(struct place *place, const char *name, const struct claim *claim)
{
	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		int rc = try_claim(place, name, claim);
		if (rc != -EEXIST && rc != -ENOENT)
			return rc;

		rc = rc == -EEXIST ? displace(place, name) : 0;
		if (rc < 0)
			return rc;
	}
	return -EEXIST;
}
