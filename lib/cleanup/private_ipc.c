#include "cleanup/private_ipc.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>

#include "sweep/ipc.h"
#include "sweep/mount.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	LIMIT_SIZE = 128
};

/* A new namespace has the kernel's defaults. These files show those of whoever opens them. */
static const char *const limit_files[] = {
	"/proc/sys/kernel/shmmax",
	"/proc/sys/kernel/shmall",
	"/proc/sys/kernel/shmmni",
	"/proc/sys/kernel/shm_rmid_forced",
	"/proc/sys/kernel/msgmax",
	"/proc/sys/kernel/msgmnb",
	"/proc/sys/kernel/msgmni",
	"/proc/sys/kernel/sem",
	"/proc/sys/fs/mqueue/queues_max",
	"/proc/sys/fs/mqueue/msg_max",
	"/proc/sys/fs/mqueue/msgsize_max",
	"/proc/sys/fs/mqueue/msg_default",
	"/proc/sys/fs/mqueue/msgsize_default",
};

/* A kernel may lack the feature, and then the limit is "". */
static int read_limit(const char *file, char value[static LIMIT_SIZE])
{
	ssize_t length = file_read(AT_FDCWD, file, value, LIMIT_SIZE);

	if (length < 0)
		value[0] = '\0';
	return length < 0 && length != -ENOENT ? (int)length : 0;
}

/* /proc/sys is read-only in many a container, so what is right already is not written. */
static int set_limit(const char *file, const char *value)
{
	char present[LIMIT_SIZE];
	int rc = read_limit(file, present);

	return rc < 0 || strcmp(present, value) == 0 ? rc : file_write(AT_FDCWD, file, value);
}

static int unshare_with_limits(void)
{
	char values[ARRAY_SIZE(limit_files)][LIMIT_SIZE];
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(limit_files); i++)
		rc = read_limit(limit_files[i], values[i]);
	if (rc == 0 && unshare(CLONE_NEWIPC) < 0)
		rc = -errno;
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(limit_files); i++)
		rc = set_limit(limit_files[i], values[i]);
	return rc;
}

int private_ipc_make(const struct job *job)
{
	const char *name = JOB_HOLDER(job);
	char path[PATH_MAX];

	auto_close int pins = state_open(JOB_IPC_PINS, STATE_CREATE);
	if (pins < 0)
		return pins;
	if (mount_is_at(pins, name))
		return 0;

	auto_close int pin = openat(pins, name, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
	int rc = pin < 0 ? -errno : unshare_with_limits();
	if (rc < 0)
		return rc;

	(void)text_format(path, sizeof(path), JOB_IPC_PINS "/%s", name);
	return mount("/proc/thread-self/ns/ipc", path, NULL, MS_BIND, NULL) < 0 ? -errno : 0;
}

static int empty_namespace(struct sweep *sweep, int pins, const char *name)
{
	auto_close int fd = openat(pins, name, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : ipc_remove_in_namespace(sweep, fd);
}

/* Other jobs' mount namespaces have copies of the pin. Removing the file detaches those too. */
int private_ipc_remove(struct sweep *sweep, const struct job *job)
{
	const char *name = JOB_HOLDER(job);

	auto_close int pins = state_open(JOB_IPC_PINS, STATE_EXISTING);
	if (pins < 0)
		return pins == -ENOENT ? 0 : pins;

	bool pinned = mount_is_at(pins, name);
	int rc = pinned ? empty_namespace(sweep, pins, name) : 0;
	if (rc < 0 || sweep->mode == SWEEP_DRY_RUN)
		return rc;
	if (pinned)
		rc = mount_detach(pins, name);
	return rc < 0 ? rc : state_remove(JOB_IPC_PINS, name);
}
