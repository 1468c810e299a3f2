#include "sweep/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>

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

/* A line of mountinfo starts with the mount's id and ends with its file system's options. */
static bool has_user_id(int id)
{
	static const char label[] = ",user_id=";
	auto_fclose FILE *mounts = fopen("/proc/self/mountinfo", "re");
	auto_free char *line = NULL;

	for (size_t size = 0; mounts && getline(&line, &size, mounts) > 0;) {
		const char *options = strtol(line, NULL, 10) == id ? strrchr(line, ' ') : NULL;
		const char *option = options ? strstr(options, label) : NULL;

		if (option)
			return option[strlen(label)] != '0';
	}
	return false;
}

bool mount_is_users(int parent_fd, const char *name)
{
	auto_close int pin = pin_entry(parent_fd, name);

	return pin >= 0 && compare_mounts(parent_fd, pin) == -EXDEV && has_user_id(mount_id(pin));
}

int mount_detach(int parent_fd, const char *name)
{
	auto_close int pin = pin_entry(parent_fd, name);
	if (pin < 0)
		return pin;

	char path[FD_PATH_SIZE];
	(void)text_format(path, sizeof(path), "/proc/self/fd/%d", pin);
	/* A recursive bind of /home shares its unmounts with the real one until it is private. */
	if (mount(NULL, path, NULL, MS_REC | MS_PRIVATE, NULL) < 0 || umount2(path, MNT_DETACH) < 0)
		return -errno;
	return 0;
}
