#include "sweep/place.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "sweep/mount.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	MAX_LINKS = 40,
	FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
};

/* What is left of a path. */
struct route {
	unsigned links;
	char rest[PATH_MAX];
};

void place_close(struct place *place)
{
	close_fdp(&place->fd);
}

static int extend_path(char path[static PATH_MAX], const char *name)
{
	if (strcmp(name, "..") == 0) {
		char *slash = strrchr(path, '/');

		slash[slash == path] = '\0';
		return 0;
	}
	if (strlen(path) + 1 + strlen(name) >= PATH_MAX)
		return -ENAMETOOLONG;
	return text_append(path, PATH_MAX, "%s%s", path[1] ? "/" : "", name);
}

/* Make FD the place, which stays trusted only if nobody else can rename what root has in it. */
static void settle(struct place *place, int *fd, const struct stat *stat)
{
	bool writable = stat->st_mode & (S_IWGRP | S_IWOTH);

	place->trusted &= stat->st_uid == 0 && (!writable || stat->st_mode & S_ISVTX);
	place->sealed = place->trusted && !writable;
	place_close(place);
	place->fd = take_fd(fd);
}

/* A user can mount FUSE in a sticky folder. Unless it claims to be root's, that is not opened. */
static bool is_roots(const struct place *place, const char *name)
{
	int flags = AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC;
	struct statx stat;

	return statx(place->fd, name, flags, STATX_UID, &stat) == 0 && stat.stx_uid == 0;
}

static int open_across_mount(const struct place *place, const char *name)
{
	if (!place->sealed && !(place->trusted && is_roots(place, name)))
		return -EXDEV;

	int fd = openat(place->fd, name, FOLDER_FLAGS);
	return fd < 0 ? -errno : fd;
}

int place_enter(struct place *place, const char *name)
{
	if (strcmp(name, "..") == 0 && !place->trusted)
		return -EACCES;

	auto_close int fd = mount_open_within(place->fd, name);
	bool crosses = fd == -EXDEV;
	if (crosses)
		fd = open_across_mount(place, name);
	if (fd < 0)
		return fd;

	struct stat stat;
	int rc = fstat(fd, &stat) < 0 ? -errno : extend_path(place->path, name);
	if (rc < 0)
		return rc;
	place->crossings += crosses;
	if (crosses && !place->sealed)
		place->trusted = false;
	settle(place, &fd, &stat);
	return 0;
}

static int start_at_root(struct place *place)
{
	struct stat stat;
	auto_close int fd = open("/", FOLDER_FLAGS);
	if (fd < 0 || fstat(fd, &stat) < 0)
		return -errno;

	(void)text_copy(place->path, sizeof(place->path), "/");
	place->crossings++;
	place->trusted = true;
	settle(place, &fd, &stat);
	return 0;
}

/* Put the target of the link NAME before the rest of the ROUTE. */
static int follow_link(struct place *place, const char *name, struct route *route)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(place->fd, name, target, sizeof(target) - 1);
	if (length < 0)
		return errno == EINVAL ? -ENOTDIR : -errno;
	if (++route->links > MAX_LINKS)
		return -ELOOP;

	target[length] = '\0';
	int rc = text_append(target, sizeof(target), "/%s", route->rest);
	if (rc < 0)
		return rc;
	(void)text_copy(route->rest, sizeof(route->rest), target);
	return target[0] == '/' ? start_at_root(place) : 0;
}

/* Move the first component of the ROUTE to NAME. Returns 1, 0 at the end, or -errno. */
static int next_name(struct route *route, char name[static NAME_MAX + 1])
{
	const char *start = route->rest + strspn(route->rest, "/");
	size_t length = strcspn(start, "/");
	if (length > NAME_MAX)
		return -ENAMETOOLONG;

	(void)text_copy(name, length + 1, start);
	(void)text_copy(route->rest, sizeof(route->rest), start + length);
	return length > 0;
}

int place_walk(struct place *place, const char *path, place_step *step, void *data)
{
	struct route route = { 0 };
	char name[NAME_MAX + 1];

	*place = PLACE_NONE;
	if (path[0] != '/')
		return -EINVAL;

	int rc = text_copy(route.rest, sizeof(route.rest), path);
	if (rc == 0)
		rc = start_at_root(place);
	while (rc == 0 && (rc = next_name(&route, name)) > 0) {
		rc = strcmp(name, ".") == 0 ? 0 : step(place, name, data);
		if (rc == -ENOTDIR && place->sealed)
			rc = follow_link(place, name, &route);
	}
	return rc;
}

static int just_enter(struct place *place, const char *name, void *data)
{
	(void)data;
	return place_enter(place, name);
}

int place_open(struct place *place, const char *path)
{
	return place_walk(place, path, just_enter, NULL);
}

int place_copy(struct place *copy, const struct place *place)
{
	place_close(copy);
	*copy = *place;
	copy->fd = fcntl(place->fd, F_DUPFD_CLOEXEC, 0);
	return copy->fd < 0 ? -errno : 0;
}
