#include "state/enter.h"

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
	FOLDER_FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC
};

static int explain(char why[static TEXT_MAX], const char *verb, const char *object, int error)
{
	(void)text_printed(why, "cannot %s %s: %s", verb, ESCAPED(object), strerror(-error));
	return error;
}

static int open_ipc_namespace(const struct job *job)
{
	auto_close int folder_fd = state_open(JOB_IPC_PINS, STATE_EXISTING);
	if (folder_fd < 0)
		return folder_fd;

	int fd = openat(folder_fd, JOB_HOLDER(job), O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int enter_job_ipc(const struct job *job, char why[static TEXT_MAX])
{
	if (!job->setup.ipc)
		return 0;

	auto_close int fd = open_ipc_namespace(job);
	if (fd < 0)
		return explain(why, "open the job's", "IPC namespace", fd);
	if (setns(fd, CLONE_NEWIPC) == 0)
		return 0;

	/*
	 * Root in Slurm's user namespace may not join a namespace that the node's root made
	 * (EPERM). And if Slurm made an unshared mount namespace before the Prolog ran, as with
	 * RunInJob, the Prolog's mount does not show there, so FD is only the empty file beneath it
	 * (EINVAL).
	 */
	if (job->setup.in_container && (errno == EPERM || errno == EINVAL))
		return ENTER_IPC_LEFT_OUT;
	return explain(why, "join the job's", "IPC namespace", -errno);
}

/* An mqueue mount shows the queues of the IPC namespace in which it was made. */
static int mount_message_queues(const struct job *job)
{
	if (mount("mqueue", MQUEUE, "mqueue", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0)
		return 0;
	if (errno == ENOENT || errno == ENODEV) /* The node has no POSIX message queues. */
		return 0;

	/* If the IPC namespace was left out, the node's mount is the right one, and is there. */
	return job->setup.in_container && (errno == EPERM || errno == EBUSY) ? 0 : -errno;
}

/* mount() would follow a link at TARGET, which may lie in a folder that the job can write to. */
static int bind_folder(int source_fd, const char *target)
{
	auto_close int fd = open(target, FOLDER_FLAGS);

	if (fd < 0 || mount(FD_PATH(source_fd), FD_PATH(fd), NULL, MS_BIND | MS_REC, NULL) < 0)
		return -errno;
	return 0;
}

/*
 * Open what the job sees in place of its private folder number INDEX, which is NODE_FD on the node.
 * It lies in a root-only folder. If a cleaner such as systemd-tmpfiles has removed that, any user
 * may have made another of that name.
 */
static int open_private_folder(const struct job *job, size_t index, int node_fd)
{
	const char *location = job->setup.storage[index].location;
	const char *holder = location[0] ? TEXT("%s/%s", location, JOB_HOLDER(job)) : NULL;
	struct stat status;

	auto_close int parent_fd = openat(node_fd, holder ?: JOB_HOLDER(job), FOLDER_FLAGS);
	if (parent_fd < 0 || fstat(parent_fd, &status) < 0)
		return -errno;
	if (status.st_uid != 0 || (status.st_mode & (S_IRWXG | S_IRWXO)))
		return -EPERM;

	int fd = openat(parent_fd, SETUP_CONTENTS(&job->setup, index), FOLDER_FLAGS);
	return fd < 0 ? -errno : fd;
}

/* Keep PATH, a subfolder of the node's folder NODE_FD, visible to the job, if it still exists. */
static int mount_node_subfolder(int node_fd, const char *path)
{
	auto_close int fd = openat(node_fd, basename(path), FOLDER_FLAGS);

	if (fd < 0)
		return errno == ENOENT || errno == ENOTDIR ? 0 : -errno;
	return bind_folder(fd, path);
}

/* The node's own folders cannot be seen from Slurm's namespace, so the Prolog has recorded them. */
static bool is_replaced_by_slurm(const struct job *job, int folder_fd)
{
	struct stat status;

	if (!job->setup.in_container || fstat(folder_fd, &status) < 0)
		return false;
	if (job->setup.inodes.count == 0) /* The job was started by tidynode 0.1.0. */
		return faccessat(folder_fd, JOB_HOLDER(job), F_OK, 0) < 0;
	return !setup_list_has(&job->setup.inodes, SETUP_INODE(&status));
}

static int mount_private_folder(const struct job *job, size_t index)
{
	const struct setup *setup = &job->setup;
	const char *folder = setup->folders.names[index];

	/* The folder is missing if Slurm has replaced one of its parents. */
	auto_close int node_fd = open(folder, FOLDER_FLAGS);
	if (node_fd < 0)
		return setup->in_container && errno == ENOENT ? 0 : -errno;
	if (is_replaced_by_slurm(job, node_fd))
		return 0;

	auto_close int private_fd = open_private_folder(job, index, node_fd);
	int rc = private_fd < 0 ? private_fd : bind_folder(private_fd, folder);

	for (size_t i = 0; rc == 0 && i < setup->shown.count; i++)
		if (setup_list_holding(&setup->folders, setup->shown.names[i]) == folder)
			rc = mount_node_subfolder(node_fd, setup->shown.names[i]);
	return rc;
}

int enter_job_folders(const struct job *job, char why[static TEXT_MAX])
{
	const struct setup_list *folders = &job->setup.folders;

	/* With MS_SLAVE the job sees the node's later mounts, but not the other way round. */
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL) < 0)
		return explain(why, "make", "a mount namespace", -errno);

	for (size_t i = 0; i < folders->count; i++) {
		int rc = mount_private_folder(job, i);
		if (rc < 0)
			return explain(why, "mount the job's private", folders->names[i], rc);
	}

	int rc = job->setup.ipc ? mount_message_queues(job) : 0;
	if (rc < 0)
		return explain(why, "mount the job's private", MQUEUE, rc);

	/* Rootless podman expects shared mounts. They stay slaves, so nothing reaches the node. */
	if (mount(NULL, "/", NULL, MS_SHARED | MS_REC, NULL) < 0)
		return explain(why, "make", "the job's mounts shared", -errno);
	return 0;
}

static void add_variables(struct job_variables *variables, const struct scratch *scratch)
{
	for (const char *name = scratch->variables, *end; (end = strchr(name, ' '));
	     name = end + 1) {
		if (text_after(name, "TMPDIR ")) {
			variables->tmpdir = scratch->path;
		} else if (variables->count < ARRAY_SIZE(variables->items)) {
			struct job_variable *item = &variables->items[variables->count++];

			(void)text_format(item->name, sizeof(item->name), "%.*s", (int)(end - name),
					  name);
			item->value = scratch->path;
		}
	}
}

void enter_job_variables(const struct job *job, bool is_private, struct job_variables *variables)
{
	const struct setup *setup = &job->setup;
	bool has_own_tmp = is_private && setup_list_holding(&setup->folders, "/tmp");

	*variables = (struct job_variables){ .tmpdir = is_private ? "/tmp" : NULL };
	if (!setup->has_scratch)
		return;
	if (job->scratch[0].path[0] && !has_own_tmp)
		variables->tmpdir = job->scratch[0].path;
	for (size_t i = 0; i < SCRATCH_MAX; i++)
		add_variables(variables, &job->scratch[i]);
}
