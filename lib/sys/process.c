#include "sys/process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	MAX_MAPS_BYTES = 64 << 20
};

void process_close(struct process *process)
{
	close_fdp(&process->fd);
	close_fdp(&process->thread_fd);
}

/* A main thread that has ended shows state Z and, on v1, no cgroup. */
static int find_live_thread(struct process *process)
{
	auto_closedir DIR *threads = folder_open(process->fd, "task");
	const char *name;

	while (threads && folder_next(threads, &name) > 0) {
		auto_close int fd = openat(dirfd(threads), name, O_PATH | O_DIRECTORY | O_CLOEXEC);

		if (fd >= 0 && proc_status_read(fd, &process->status) == 0 &&
		    !strchr("ZX", process->status.state)) {
			process->thread_fd = take_fd(&fd);
			return 0;
		}
	}
	return threads || errno == ENOENT ? -ESRCH : -errno;
}

int process_open(struct process *process)
{
	process->fd = proc_open_status(process->pid, &process->status);
	if (process->fd < 0)
		return process->fd;
	if (proc_is_dead(&process->status))
		return -ESRCH;
	return process->status.state == 'Z' ? find_live_thread(process) : 0;
}

int process_live_fd(const struct process *process)
{
	return process->thread_fd >= 0 ? process->thread_fd : process->fd;
}

/* The type and the numbers of the device NAME, or 0 for any other file. This asks no server. */
static uint64_t device_number(int dir_fd, const char *name)
{
	struct statx file;

	if (statx(dir_fd, name, AT_STATX_DONT_SYNC, STATX_TYPE, &file) < 0 ||
	    !(S_ISCHR(file.stx_mode) || S_ISBLK(file.stx_mode)))
		return 0;
	return (uint64_t)(file.stx_mode & S_IFMT) << 48 | (uint64_t)file.stx_rdev_major << 32 |
	       file.stx_rdev_minor;
}

/* A device has another name in a chroot, and after a driver has made its file anew. */
static const char *find_open(int proc_fd, const struct strings *devices)
{
	auto_closedir DIR *fds = folder_open(proc_fd, "fd");
	char target[PATH_MAX];

	for (const char *name = NULL; fds && folder_next(fds, &name) > 0;) {
		ssize_t length = readlinkat(dirfd(fds), name, target, sizeof(target) - 1);

		target[length < 0 ? 0 : length] = '\0';
		uint64_t number = strstr(target, "/dev/") ? device_number(dirfd(fds), name) : 0;
		for (size_t i = 0; i < devices->count; i++)
			if (strcmp(target, devices->items[i]) == 0 ||
			    (number && number == device_number(AT_FDCWD, devices->items[i])))
				return devices->items[i];
	}
	return NULL;
}

/* A mapping holds a device after its descriptor has been closed. */
static const char *find_mapped(int proc_fd, const struct strings *devices)
{
	auto_free char *maps = NULL;

	if (file_load(proc_fd, "maps", MAX_MAPS_BYTES, &maps) < 0)
		return NULL;
	for (size_t i = 0; i < devices->count; i++)
		if (strstr(maps, TEXT(" %s\n", devices->items[i])))
			return devices->items[i];
	return NULL;
}

const char *process_find_device(const struct process *process, const struct strings *devices)
{
	int live_fd = process_live_fd(process);
	const char *held = find_open(live_fd, devices);
	bool is_stuck = process->status.state == 'D';
	auto_closedir DIR *threads =
		process->status.threads > 1 ? folder_open(process->fd, "task") : NULL;

	for (pid_t tid; !held && threads && (tid = proc_next(threads)) > 0;) {
		struct proc_status status;
		auto_close int thread_fd = proc_open_status(tid, &status);
		if (thread_fd < 0 || status.state == 'Z')
			continue;

		is_stuck |= status.state == 'D';
		/* Threads nearly always share their descriptors, and then one look is enough. */
		if (syscall(SYS_kcmp, process->status.pid, tid, KCMP_FILES, 0, 0) != 0)
			held = find_open(thread_fd, devices);
	}
	/* A stuck thread may hold the lock on the memory, which reading maps waits for. */
	return held || is_stuck ? held : find_mapped(live_fd, devices);
}
