#include "cleanup/ipc.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "cleanup/destroy.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

#define QUEUES "/dev/mqueue"

enum {
	MQUEUE_MAGIC = 0x19800202,
};

struct purge {
	struct sweep *sweep;
	const struct uid_set *uids; /* NULL for everyone */
	int namespace_fd;
	int first_error;
};

struct object {
	struct ipc_perm access;
	uint64_t bytes;
};

/* The three System V kinds, each a table in the kernel. Failure is -1 with errno. */
struct table {
	enum sweep_kind kind;
	int (*last_index)(void);
	int (*read)(int index, struct object *object); /* returns the id */
};

static int segment_last_index(void)
{
	struct shm_info info;

	return shmctl(0, SHM_INFO, (struct shmid_ds *)&info);
}

static int segment_read(int index, struct object *object)
{
	struct shmid_ds segment = { 0 };
	int id = shmctl(index, SHM_STAT, &segment);

	*object = (struct object){ segment.shm_perm, segment.shm_segsz };
	return id;
}

static int semaphores_last_index(void)
{
	struct seminfo info;

	return semctl(0, 0, SEM_INFO, &info);
}

static int semaphores_read(int index, struct object *object)
{
	struct semid_ds set = { 0 };
	int id = semctl(index, 0, SEM_STAT, &set);

	*object = (struct object){ .access = set.sem_perm };
	return id;
}

static int queue_last_index(void)
{
	struct msginfo info;

	return msgctl(0, MSG_INFO, (struct msqid_ds *)&info);
}

static int queue_read(int index, struct object *object)
{
	struct msqid_ds queue = { 0 };
	int id = msgctl(index, MSG_STAT, &queue);

	*object = (struct object){ .access = queue.msg_perm };
	return id;
}

static const struct table tables[] = {
	{ SWEEP_SEGMENT, segment_last_index, segment_read },
	{ SWEEP_SEMAPHORES, semaphores_last_index, semaphores_read },
	{ SWEEP_MESSAGE_QUEUE, queue_last_index, queue_read },
};

static void note(struct purge *purge, struct sweep_item item)
{
	if (item.error < 0)
		item.verdict = SWEEP_FAILED;
	if (purge->first_error == 0)
		purge->first_error = item.error;
	sweep_note(purge->sweep, &item);
}

static void purge_object(struct purge *purge, const struct table *table, int index)
{
	struct object object;
	int id = table->read(index, &object);
	int rc = id < 0 ? -errno : 0;

	/* SHM_DEST marks a segment that has been removed, and goes once nobody has it attached. */
	if (rc == 0 && (!rules_ipc_may_go(purge->uids, object.access.uid, object.access.cuid) ||
			object.access.mode & SHM_DEST))
		return;
	if (rc == 0)
		rc = destroy_system_v(purge->sweep->mode, table->kind, id);
	if (rc != -EINVAL && rc != -EIDRM)
		note(purge, (struct sweep_item){ table->kind, SWEEP_REMOVED, rc, object.access.uid,
						 id, "", .bytes = object.bytes });
}

static void purge_system_v(struct purge *purge)
{
	for (const struct table *table = tables; table < tables + ARRAY_SIZE(tables); table++) {
		int last = table->last_index();

		if (last < 0 && errno != ENOSYS)
			note(purge,
			     (struct sweep_item){ table->kind, .error = -errno, .name = "" });
		for (int index = 0; index <= last; index++)
			purge_object(purge, table, index);
	}
}

static void fail_posix(struct purge *purge, int error)
{
	note(purge, (struct sweep_item){ SWEEP_POSIX_QUEUE, .error = error, .name = "/" });
}

static void purge_posix_queue(struct purge *purge, int dir_fd, const char *name)
{
	struct stat stat = { 0 };
	int error = fstatat(dir_fd, name, &stat, AT_SYMLINK_NOFOLLOW) < 0 ? -errno : 0;
	if (error == 0 &&
	    (!S_ISREG(stat.st_mode) || !rules_ipc_may_go(purge->uids, stat.st_uid, stat.st_uid)))
		return;
	if (error == 0)
		error = destroy_file(purge->sweep->mode, dir_fd, name);

	char path[NAME_MAX + 2];
	(void)text_format(path, sizeof(path), "/%s", name);
	if (error != -ENOENT)
		note(purge, (struct sweep_item){ SWEEP_POSIX_QUEUE, SWEEP_REMOVED, error,
						 stat.st_uid, .name = path });
}

static void purge_posix(struct purge *purge, const char *mount_point)
{
	auto_closedir DIR *dir = folder_open(AT_FDCWD, mount_point);
	if (!dir) {
		fail_posix(purge, -errno);
		return;
	}
	for (const struct dirent *entry; (entry = readdir(dir));)
		purge_posix_queue(purge, dirfd(dir), entry->d_name);
}

/*
 * POSIX queues can be listed only through a mount. This thread makes one that nobody else sees,
 * over /proc because that is sure to be a mount point whose propagation can be cut.
 */
static void *purge_posix_unmounted(void *data)
{
	if (unshare(CLONE_NEWNS) == 0 && mount(NULL, "/proc", NULL, MS_PRIVATE, NULL) == 0 &&
	    mount("mqueue", "/proc", "mqueue", 0, NULL) == 0)
		purge_posix(data, "/proc");
	else if (errno != ENODEV) /* a kernel without them */
		fail_posix(data, -errno);
	return NULL;
}

static void *purge_namespace(void *data)
{
	struct purge *purge = data;

	if (setns(purge->namespace_fd, CLONE_NEWIPC) < 0) {
		note(purge, (struct sweep_item){ SWEEP_SEGMENT, .error = -errno, .name = "" });
		return NULL;
	}
	purge_system_v(purge);
	return purge_posix_unmounted(purge);
}

/* Namespaces are a thread's own, so the caller's stay as they are. */
static void run_in_thread(void *(*run)(void *), struct purge *purge)
{
	pthread_t thread;
	int error = pthread_create(&thread, NULL, run, purge);

	if (error == 0)
		(void)pthread_join(thread, NULL);
	else
		fail_posix(purge, -error);
}

static bool queues_are_mounted(void)
{
	struct statfs fs;

	return statfs(QUEUES, &fs) == 0 && fs.f_type == MQUEUE_MAGIC;
}

bool ipc_node_is_empty(void)
{
	struct object object;

	/* The last index is 0 both for an empty table and for one with a single object. */
	for (const struct table *table = tables; table < tables + ARRAY_SIZE(tables); table++)
		if (table->last_index() != 0 || table->read(0, &object) >= 0 || errno != EINVAL)
			return false;
	if (!queues_are_mounted())
		return false;

	auto_close int fd = open(QUEUES, O_PATH | O_CLOEXEC);
	return folder_is_empty(fd);
}

int ipc_remove_of_user(struct sweep *sweep, const struct uid_set *uids)
{
	struct purge purge = { .sweep = sweep, .uids = uids };
	if (uid_set_has(uids, 0))
		return -EINVAL;

	purge_system_v(&purge);
	if (queues_are_mounted())
		purge_posix(&purge, QUEUES);
	else
		run_in_thread(purge_posix_unmounted, &purge);
	return purge.first_error;
}

int ipc_remove_in_namespace(struct sweep *sweep, int namespace_fd)
{
	struct purge purge = { .sweep = sweep, .namespace_fd = namespace_fd };
	struct stat own;
	struct stat other;
	if (stat("/proc/thread-self/ns/ipc", &own) < 0 || fstat(namespace_fd, &other) < 0)
		return -errno;
	if (other.st_dev != own.st_dev || other.st_ino == own.st_ino)
		return -EINVAL;

	run_in_thread(purge_namespace, &purge);
	return purge.first_error;
}
