#include "evict/family.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "sys/array.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	CHILDREN_MAX_BYTES = 4 << 20,
	PROC_PATH_MAX = 320,
};

void family_free(struct family *family)
{
	free(family->members);
	*family = (struct family){ 0 };
}

static bool is_among(pid_t pid, const pid_t *list)
{
	while (*list && *list != pid)
		list++;
	return *list != 0;
}

/* A process that has gone meanwhile is passed over. */
static int add(struct family *family, pid_t pid, int parent)
{
	struct proc_status status;
	auto_close int fd = proc_open(pid);
	if (fd < 0 || proc_status_read(fd, &status) < 0)
		return 0;

	struct relative *relative = array_push(family->members, family->count);
	if (!relative)
		return -ENOMEM;
	*relative = (struct relative){ status, parent };
	return 0;
}

static int add_listed(struct family *family, const char *list, int parent, const pid_t *spared)
{
	char *end;

	for (long pid; (pid = strtol(list, &end, 10)) > 0; list = end)
		if (!is_among((pid_t)pid, spared) && add(family, (pid_t)pid, parent) < 0)
			return -ENOMEM;
	return 0;
}

/* Each thread has children of its own. */
static int add_children(struct family *family, pid_t pid, int parent, const pid_t *spared)
{
	char path[PROC_PATH_MAX];
	const char *thread = NULL;
	int rc = 0;

	(void)text_format(path, sizeof(path), "/proc/%d/task", pid);
	auto_closedir DIR *threads = folder_open(AT_FDCWD, path);
	while (rc == 0 && threads && folder_next(threads, &thread) > 0) {
		auto_free char *list = NULL;
		(void)text_format(path, sizeof(path), "%s/children", thread);
		if (file_load(dirfd(threads), path, CHILDREN_MAX_BYTES, &list) >= 0)
			rc = add_listed(family, list, parent, spared);
	}
	return rc;
}

int family_read(struct family *family, pid_t root, const pid_t *spared)
{
	if (access("/proc/thread-self/children", F_OK) < 0)
		return family_search(family, root, spared);

	family_free(family);
	int rc = add_children(family, root, -1, spared);
	for (size_t i = 0; rc == 0 && i < family->count; i++)
		rc = add_children(family, family->members[i].status.pid, (int)i, spared);
	return rc;
}

static int adopt_from(struct family *family, const struct family *everyone, pid_t pid, int parent)
{
	for (size_t i = 0; i < everyone->count; i++) {
		if (everyone->members[i].status.parent != pid)
			continue;
		struct relative *relative = array_push(family->members, family->count);
		if (!relative)
			return -ENOMEM;
		*relative = (struct relative){ everyone->members[i].status, parent };
	}
	return 0;
}

int family_search(struct family *family, pid_t root, const pid_t *spared)
{
	auto_family struct family everyone = { 0 };
	auto_closedir DIR *proc = folder_open(AT_FDCWD, "/proc");
	int rc = proc ? 0 : -errno;

	for (pid_t pid; rc == 0 && (pid = proc_next(proc)) > 0;)
		if (!is_among(pid, spared) && pid != root)
			rc = add(&everyone, pid, -1);

	family_free(family);
	if (rc == 0)
		rc = adopt_from(family, &everyone, root, -1);
	for (size_t i = 0; rc == 0 && i < family->count; i++)
		rc = adopt_from(family, &everyone, family->members[i].status.pid, (int)i);
	return rc;
}

bool family_is_ancestor(pid_t pid)
{
	struct proc_status status = { .parent = getppid() };

	while (status.parent > 0 && status.parent != pid) {
		auto_close int fd = proc_open(status.parent);
		if (fd < 0 || proc_status_read(fd, &status) < 0)
			return false;
	}
	return status.parent == pid;
}

int family_adopt_orphans(void)
{
	return prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ? -errno : 0;
}

/*
 * Only children are killed, as nobody else can reap them and free their pids for a stranger. Their
 * own children are the caller's by the next round, and a parent is gone before it sees one die.
 */
size_t family_end(const pid_t *spared, struct deadline deadline)
{
	auto_family struct family family = { 0 };
	int64_t pause_us = 0;

	while (family_read(&family, getpid(), spared) == 0 && family.count > 0) {
		bool reaped = false;
		for (size_t i = 0; i < family.count; i++) {
			const struct relative *relative = &family.members[i];
			if (relative->parent == -1 && kill(relative->status.pid, SIGKILL) == 0)
				reaped |= waitpid(relative->status.pid, NULL, WNOHANG) > 0;
		}
		if (reaped)
			pause_us = 0;
		if (!deadline_pause(deadline, &pause_us))
			break;
	}
	return family.count;
}
