#include "sys/safe_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "sys/file.h"
#include "sys/scope.h"
#include "sys/syscalls.h"
#include "sys/text.h"

/* From linux/openat2.h, which older systems lack. */
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
struct open_request {
	uint64_t flags;
	uint64_t mode;
	uint64_t resolve;
};

enum {
	RESOLVE_WITHIN_MOUNT = 0x01,
	FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
	FD_PATH_SIZE = 48,
	MAX_LINKS = 40,
	ZFS_MAGIC = 0x2fc12fc1,
	XFS_MAGIC = 0x58465342,
};

static int mount_id(int fd)
{
	static const char label[] = "\nmnt_id:";
	char path[FD_PATH_SIZE];
	char text[512];

	(void)text_format(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	ssize_t length = file_read(AT_FDCWD, path, text, sizeof(text));
	/* Without /proc, ENOENT must not pass for a folder that is gone. */
	if (length < 0 && length != -EFBIG)
		return length == -ENOENT ? -ENODATA : (int)length;

	const char *line = strstr(text, label);
	return line ? (int)strtol(line + strlen(label), NULL, 10) : -ENODATA;
}

/* Returns 0, -EXDEV if they are on different mounts, or -errno. */
static int compare_mounts(int fd, int other_fd)
{
	int id = mount_id(fd);
	if (id < 0)
		return id;

	int other_id = mount_id(other_fd);
	if (other_id < 0)
		return other_id;
	return id == other_id ? 0 : -EXDEV;
}

/* O_PATH holds an entry without opening it. */
static int pin_entry(int parent_fd, const char *name)
{
	int pin = openat(parent_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	return pin < 0 ? -errno : pin;
}

static int open_by_pin(int parent_fd, const char *name)
{
	auto_close int pin = pin_entry(parent_fd, name);
	if (pin < 0)
		return pin;

	int rc = compare_mounts(parent_fd, pin);
	if (rc < 0)
		return rc;

	int fd = openat(pin, ".", FOLDER_FLAGS | O_NOATIME);
	if (fd < 0 && errno == EPERM) /* O_NOATIME is for root and the owner */
		fd = openat(pin, ".", FOLDER_FLAGS);
	return fd < 0 ? -errno : fd;
}

int mount_open_within(int parent_fd, const char *name)
{
	struct open_request request = {
		.flags = FOLDER_FLAGS | O_NOATIME,
		.resolve = RESOLVE_WITHIN_MOUNT,
	};

	int fd = (int)syscall(SYS_openat2, parent_fd, name, &request, sizeof(request));
	if (fd >= 0)
		return fd;
	return errno == ENOSYS || errno == EPERM ? open_by_pin(parent_fd, name) : -errno;
}

bool mount_is_at(int parent_fd, const char *name)
{
	auto_close int pin = pin_entry(parent_fd, name);

	return pin >= 0 && compare_mounts(parent_fd, pin) == -EXDEV;
}

/* A line of mountinfo starts with the mount's id and ends with "- TYPE SOURCE OPTIONS". */
int mount_describe(int fd, struct mount_info *info)
{
	static const char label[] = ",user_id=";
	int id = mount_id(fd);
	if (id < 0)
		return id;

	auto_fclose FILE *mounts = fopen("/proc/self/mountinfo", "re");
	auto_free char *line = NULL;
	for (size_t size = 0; mounts && getline(&line, &size, mounts) > 0;) {
		char *rest = strtol(line, NULL, 10) == id ? strstr(line, " - ") : NULL;
		if (!rest)
			continue;

		const char *option = strstr(strrchr(line, ' '), label);
		info->owner = option ? (uid_t)strtoul(option + strlen(label), NULL, 10) : 0;
		rest += strlen(" - ");
		(void)text_copy(info->type, sizeof(info->type), strsep(&rest, " "));
		(void)text_copy(info->source, sizeof(info->source), strsep(&rest, " ") ?: "");
		return 0;
	}
	return -ENODATA;
}

bool mount_is_local(int fd)
{
	static const uint32_t types[] = { EXT4_SUPER_MAGIC,	 XFS_MAGIC,   BTRFS_SUPER_MAGIC,
					  F2FS_SUPER_MAGIC,	 TMPFS_MAGIC, RAMFS_MAGIC,
					  OVERLAYFS_SUPER_MAGIC, ZFS_MAGIC };
	struct statfs fs;
	bool known = fstatfs(fd, &fs) == 0;

	for (size_t i = 0; known && i < ARRAY_SIZE(types); i++)
		if ((uint32_t)fs.f_type == types[i])
			return true;
	return false;
}

uid_t mount_owner(int parent_fd, const char *name)
{
	auto_close int pin = pin_entry(parent_fd, name);
	struct mount_info info;

	if (pin < 0 || compare_mounts(parent_fd, pin) != -EXDEV || mount_describe(pin, &info) < 0)
		return 0;
	return info.owner;
}

void safe_dir_close(struct safe_dir *dir)
{
	close_fdp(&dir->fd);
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

/* Move DIR to FD. It stays trusted only if nobody else can rename what root has in it. */
static void move_to(struct safe_dir *dir, int *fd, const struct stat *stat)
{
	bool writable = stat->st_mode & (S_IWGRP | S_IWOTH);

	dir->trusted &= stat->st_uid == 0 && (!writable || stat->st_mode & S_ISVTX);
	dir->root_only = dir->trusted && !writable;
	safe_dir_close(dir);
	dir->fd = take_fd(fd);
}

/* A user can mount FUSE in a sticky folder. Unless it claims to be root's, that is not opened. */
static bool is_roots(const struct safe_dir *dir, const char *name)
{
	int flags = AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC;
	struct statx stat;

	return statx(dir->fd, name, flags, STATX_UID, &stat) == 0 && stat.stx_uid == 0;
}

static int open_across_mount(const struct safe_dir *dir, const char *name)
{
	if (!dir->root_only && !(dir->trusted && is_roots(dir, name)))
		return -EXDEV;

	int fd = openat(dir->fd, name, FOLDER_FLAGS);
	return fd < 0 ? -errno : fd;
}

int safe_dir_enter(struct safe_dir *dir, const char *name)
{
	if (strcmp(name, "..") == 0 && !dir->trusted)
		return -EACCES;

	auto_close int fd = mount_open_within(dir->fd, name);
	bool crosses = fd == -EXDEV;
	if (crosses)
		fd = open_across_mount(dir, name);
	if (fd < 0)
		return fd;

	struct stat stat;
	int rc = fstat(fd, &stat) < 0 ? -errno : extend_path(dir->path, name);
	if (rc < 0)
		return rc;
	dir->crossings += crosses;
	if (crosses && !dir->root_only)
		dir->trusted = false;
	move_to(dir, &fd, &stat);
	return 0;
}

static int start_at_root(struct safe_dir *dir)
{
	struct stat stat;
	auto_close int fd = open("/", FOLDER_FLAGS);
	if (fd < 0 || fstat(fd, &stat) < 0)
		return -errno;

	(void)text_copy(dir->path, sizeof(dir->path), "/");
	dir->crossings++;
	dir->trusted = true;
	move_to(dir, &fd, &stat);
	return 0;
}

/* Put the target of the link at the walk's name before the rest of its path. */
static int follow_link(struct safe_path *walk, struct safe_dir *dir)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(dir->fd, walk->name, target, sizeof(target) - 1);
	if (length < 0)
		return errno == EINVAL ? -ENOTDIR : -errno;
	if (++walk->links > MAX_LINKS)
		return -ELOOP;

	target[length] = '\0';
	int rc = text_append(target, sizeof(target), "/%s", walk->rest);
	if (rc < 0)
		return rc;
	(void)text_copy(walk->rest, sizeof(walk->rest), target);
	return target[0] == '/' ? start_at_root(dir) : 0;
}

void safe_path_start(struct safe_path *walk, struct safe_dir *dir, const char *path)
{
	*dir = SAFE_DIR_NONE;
	walk->links = 0;
	walk->rc = path[0] == '/' ? text_copy(walk->rest, sizeof(walk->rest), path) : -EINVAL;
	if (walk->rc == 0)
		walk->rc = start_at_root(dir);
}

bool safe_path_next(struct safe_path *walk, struct safe_dir *dir)
{
	if (walk->rc == -ENOTDIR && dir->root_only)
		walk->rc = follow_link(walk, dir);

	while (walk->rc == 0) {
		const char *start = walk->rest + strspn(walk->rest, "/");
		size_t length = strcspn(start, "/");

		if (length > NAME_MAX)
			walk->rc = -ENAMETOOLONG;
		if (length == 0 || length > NAME_MAX)
			break;
		(void)text_copy(walk->name, length + 1, start);
		(void)text_copy(walk->rest, sizeof(walk->rest), start + length);
		if (strcmp(walk->name, ".") != 0)
			return true;
	}
	return false;
}

int safe_dir_open(struct safe_dir *dir, const char *path)
{
	struct safe_path walk;

	for (safe_path_start(&walk, dir, path); safe_path_next(&walk, dir);)
		walk.rc = safe_dir_enter(dir, walk.name);
	return walk.rc;
}

int safe_dir_copy(struct safe_dir *copy, const struct safe_dir *dir)
{
	safe_dir_close(copy);
	*copy = *dir;
	copy->fd = fcntl(dir->fd, F_DUPFD_CLOEXEC, 0);
	return copy->fd < 0 ? -errno : 0;
}
