#include "evict/mpi/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "sys/scope.h"
#include "sys/text.h"

char *scratch_file(char buffer[static SCRATCH_PATH_MAX], const struct scratch *scratch,
		   const char *name)
{
	(void)text_format(buffer, SCRATCH_PATH_MAX, "%s/%s", scratch->path, name);
	return buffer;
}

static bool make_folder_in(struct scratch *scratch, const char *parent)
{
	(void)text_format(scratch->path, sizeof(scratch->path), "%s/tidynode.XXXXXX", parent);
	return mkdtemp(scratch->path) != NULL;
}

int scratch_create(struct scratch *scratch)
{
	/* Not $TMPDIR: that may be on a network, or too long for a socket's name. */
	if (!make_folder_in(scratch, "/dev/shm") && !make_folder_in(scratch, "/tmp"))
		return -errno;

	char self[32];
	(void)text_format(self, sizeof(self), "/proc/%d/exe", getpid());
	if (symlink(self, SCRATCH_FILE(scratch, SCRATCH_AGENT)) == 0 &&
	    symlink(self, SCRATCH_FILE(scratch, SCRATCH_RANK)) == 0)
		return 0;

	int rc = -errno;
	scratch_remove(scratch);
	return rc;
}

/* NOLINTNEXTLINE(misc-no-recursion): MPI's session folders are a few levels deep */
static void remove_tree(int parent_fd, const char *name)
{
	if (unlinkat(parent_fd, name, 0) == 0 || errno != EISDIR)
		return;

	int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	auto_closedir DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	if (!folder) {
		close_fdp(&fd);
		return;
	}
	for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			remove_tree(fd, entry->d_name);
	(void)unlinkat(parent_fd, name, AT_REMOVEDIR);
}

void scratch_remove(const struct scratch *scratch)
{
	remove_tree(AT_FDCWD, scratch->path);
}

static struct sockaddr_un socket_address(const char *folder)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	(void)text_format(address.sun_path, sizeof(address.sun_path), "%s/socket", folder);
	return address;
}

int scratch_listen(const struct scratch *scratch)
{
	struct sockaddr_un address = socket_address(scratch->path);

	auto_close int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return -errno;
	return take_fd(&fd);
}

int scratch_connect(void)
{
	const char *folder = getenv(SCRATCH_VARIABLE);
	if (!folder)
		return -ENOENT;

	struct sockaddr_un address = socket_address(folder);
	auto_close int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	return take_fd(&fd);
}
