#include "evict/mpirun/session.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "sys/scope.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"

static bool make_folder_in(struct session_dir *session, const char *parent)
{
	if (!parent || parent[0] != '/' || parent[strspn(parent, PLAIN_CHARACTERS)] != '\0')
		return false;

	session->in_memory = strcmp(parent, "/dev/shm") == 0;
	return text_format(session->path, sizeof(session->path), "%s/tidynode.XXXXXX", parent) ==
		       0 &&
	       mkdtemp(session->path) != NULL;
}

int session_dir_create(struct session_dir *session, const char *preferred)
{
	/* $TMPDIR will not do: it may be on a network. */
	if (!make_folder_in(session, preferred) && !make_folder_in(session, "/dev/shm") &&
	    !make_folder_in(session, "/tmp"))
		return -errno;

	const char *self = TEXT("/proc/%d/exe", getpid());
	if (symlink(self, SESSION_FILE(session, AGENT_NAME)) == 0 &&
	    symlink(self, SESSION_FILE(session, RANK_NAME)) == 0)
		return 0;

	int rc = -errno;
	session_dir_remove(session);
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

void session_dir_remove(const struct session_dir *session)
{
	remove_tree(AT_FDCWD, session->path);
}
