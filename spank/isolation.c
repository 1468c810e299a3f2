#include "spank/isolation.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "sys/scope.h"

#define MQUEUE "/dev/mqueue"
#define FD_PATH(fd) TEXT("/proc/thread-self/fd/%d", (fd))
enum {
	PIN_FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC
};

static int join_ipc(const struct job *job)
{
	auto_close int pins = state_open(JOB_IPC_PINS, STATE_EXISTING);
	if (pins < 0)
		return pins;

	auto_close int fd = openat(pins, JOB_HOLDER(job), O_RDONLY | O_CLOEXEC);
	return fd < 0 || setns(fd, CLONE_NEWIPC) < 0 ? -errno : 0;
}

/* A mount shows the queues of the namespace that it was made in. */
static int mount_queues(void)
{
	if (mount("mqueue", MQUEUE, "mqueue", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0)
		return 0;
	return errno == ENOENT || errno == ENODEV ? 0 : -errno;
}

/* mount() would follow a link at TARGET, which may lie in a folder that the job can write to. */
static int bind_folder(int source_fd, const char *target)
{
	auto_close int fd = open(target, PIN_FLAGS);

	if (fd < 0 || mount(FD_PATH(source_fd), FD_PATH(fd), NULL, MS_BIND | MS_REC, NULL) < 0)
		return -errno;
	return 0;
}

/* If the holder was removed, by tmpfiles for one, anybody may have made another. */
static int open_contents(int folder_fd, const struct job *job)
{
	struct stat status;
	auto_close int holder = openat(folder_fd, JOB_HOLDER(job), PIN_FLAGS);
	if (holder < 0 || fstat(holder, &status) < 0)
		return -errno;
	if (status.st_uid != 0 || (status.st_mode & (S_IRWXG | S_IRWXO)))
		return -EPERM;

	int fd = openat(holder, SETUP_CONTENTS, PIN_FLAGS);
	return fd < 0 ? -errno : fd;
}

static int show(int folder_fd, const char *path)
{
	auto_close int fd = openat(folder_fd, basename(path), PIN_FLAGS);

	if (fd < 0)
		return errno == ENOENT || errno == ENOTDIR ? 0 : -errno;
	return bind_folder(fd, path);
}

static int cover(const struct job *job, const char *folder, int folder_fd)
{
	const struct setup *setup = &job->setup;
	auto_close int contents = open_contents(folder_fd, job);
	int rc = contents < 0 ? contents : bind_folder(contents, folder);

	for (size_t i = 0; rc == 0 && i < setup->shown.count; i++)
		if (setup_list_holding(&setup->folders, setup->shown.names[i]) == folder)
			rc = show(folder_fd, setup->shown.names[i]);
	return rc;
}

static bool is_covered_by_slurm(const struct step *step, const char *folder, int folder_fd)
{
	struct stat here;
	struct stat node;

	return step->job.setup.in_container && fstat(folder_fd, &here) == 0 &&
	       fstatat(step->node_root_fd, folder + 1, &node, 0) == 0 &&
	       (here.st_dev != node.st_dev || here.st_ino != node.st_ino);
}

static int mount_folder(const struct step *step, const char *folder)
{
	auto_close int fd = open(folder, PIN_FLAGS);
	if (fd < 0)
		return -errno;

	return is_covered_by_slurm(step, folder, fd) ? 0 : cover(&step->job, folder, fd);
}

static int mount_all(struct step *step)
{
	const struct setup *setup = &step->job.setup;

	/* As a slave, the step sees the node's later mounts, and the node none of the step's. */
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL) < 0)
		return step_cannot(step, "make", "a mount namespace", -errno);

	for (size_t i = 0; i < setup->folders.count; i++) {
		int rc = mount_folder(step, setup->folders.names[i]);
		if (rc < 0)
			return step_cannot(step, "mount the job's private", setup->folders.names[i],
					   rc);
	}
	int rc = setup->ipc ? mount_queues() : 0;
	return rc < 0 ? step_cannot(step, "mount the job's private", MQUEUE, rc) : 0;
}

bool isolation_precedes_streams(const struct step *step)
{
	return step->kind != STEP_BATCH && !step->job.setup.in_container;
}

int isolation_enter_step(struct step *step)
{
	int rc = step->job.setup.ipc ? join_ipc(&step->job) : 0;
	if (rc < 0)
		return step_cannot(step, "join the job's", "IPC namespace", rc);

	step->node_root_fd = open("/", PIN_FLAGS);
	if (step->node_root_fd < 0)
		return step_cannot(step, "open", "/", -errno);
	return isolation_precedes_streams(step) ? mount_all(step) : 0;
}

int isolation_enter_task(struct step *step)
{
	return isolation_precedes_streams(step) ? 0 : mount_all(step);
}
