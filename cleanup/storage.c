#include "cleanup/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "slurm/controller.h"
#include "sys/child.h"
#include "sys/project_quota.h"
#include "sys/safe_dir.h"
#include "sys/scope.h"

#define TMPFS_SOURCE "tidynode"

/* Sites number their own projects from 1, or after a uid. Tools print those above 2^31 badly. */
enum {
	FIRST_PROJECT = 1 << 30,
	PROJECT_COUNT = (1 << 30) - 1,
};

/* Each run has a project of its own, since the files of the run before may still be in the trash.
 */
struct size_limit storage_plan_limit(const struct config_storage *storage, const char *path,
				     int64_t generation)
{
	struct size_limit limit = { .bytes = (int64_t)(storage->size ?: storage->max_size),
				    .max_bytes = (int64_t)storage->max_size };
	uint64_t hash = text_hash(TEXT("%" PRIx64 " %" PRId64, text_hash(path), generation));

	if (limit.bytes && !storage->tmpfs)
		limit.project = FIRST_PROJECT + (uint32_t)(hash % PROJECT_COUNT);
	return limit;
}

/* If that cannot be learnt the job gets the most, since too little would fail it. */
static int64_t ask_for_tmp(struct run *run, const struct job *job)
{
	struct controller controller = { .node = run->node,
					 .timeout_ms = run->config->drain.timeout_ms,
					 .deadline = run->deadline };
	struct controller_request request;

	if (controller_read_request(&controller, job->id, &request) == 0)
		return request.tmp_bytes;
	event_add_problem(&run->event, "the job gets max_size, since its --tmp is unknown: %s",
			  controller.error);
	return INT64_MAX;
}

void storage_follow_tmp(struct run *run, struct job *job)
{
	int64_t asked = -1;

	for (size_t i = 0; i < SCRATCH_MAX + job->setup.folders.count; i++) {
		struct size_limit *limit = i < SCRATCH_MAX
						   ? &job->scratch[i].limit
						   : &job->setup.storage[i - SCRATCH_MAX].limit;
		if (!limit->max_bytes)
			continue;
		if (asked < 0)
			asked = ask_for_tmp(run, job);
		if (asked > 0)
			limit->bytes = MIN(asked, limit->max_bytes);
	}
}

int storage_check_mounted(const struct config *config, const char *path)
{
	const char *mount_point = config_mount_point_of(config, path);
	auto_safe_dir struct safe_dir dir = SAFE_DIR_NONE;
	if (!mount_point)
		return 0;

	int rc = safe_dir_open(&dir, mount_point);
	return rc == -ENOENT || (rc == 0 && !mount_is_at(dir.fd, "..")) ? -ENOMEDIUM : rc;
}

bool storage_is_missing(const char *path)
{
	auto_safe_dir struct safe_dir dir = SAFE_DIR_NONE;

	return safe_dir_open(&dir, path) == -ENOENT;
}

/* The record alone is no proof, since one that was lost and rebuilt does not say what was made. */
static bool has_had_no_folders(const struct config *config, const struct job *job)
{
	if (!config_has_job_folders(config) || job->setup.has_scratch ||
	    setup_is_private(&job->setup))
		return false;

	for (const struct scratch *own = job->scratch; own < job->scratch + SCRATCH_MAX; own++)
		if (own->path[0] && !scratch_is_users(own) && !storage_is_missing(own->path))
			return false;
	return true;
}

static int check_job_folders(const struct config *config, const struct job *job)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < SCRATCH_MAX; i++)
		rc = storage_check_mounted(config, job->scratch[i].path);
	for (size_t i = 0; rc == 0 && i < job->setup.folders.count; i++)
		rc = storage_check_mounted(config, setup_location(&job->setup, i));
	return rc == 0 && has_had_no_folders(config, job) ? -ENODATA : rc;
}

int storage_check_job_folders(const struct config *config, const struct job *job,
			      struct deadline deadline)
{
	struct child child;

	pid_t pid = child_fork(&child);
	if (pid < 0)
		return pid;
	if (pid == 0)
		child_exit(check_job_folders(config, job));

	int rc = child_wait(&child, deadline);
	(void)child_kill(&child);
	return rc;
}

bool storage_must_be_local(const struct config_scratch *scratch)
{
	return scratch->per == CONFIG_SCOPE_USER && scratch->remove &&
	       !config_pattern_has(scratch->path, 'n');
}

/* Open the folder above PATH or, if that is missing or a user's mount, the last one on the way. */
static int open_above(struct safe_dir *dir, const char *path)
{
	char parent[PATH_MAX];

	(void)text_format(parent, sizeof(parent), "%.*s", (int)(basename(path) - path), path);
	int rc = safe_dir_open(dir, parent);
	return dir->fd >= 0 && (rc == -ENOENT || rc == -ENOTDIR || rc == -EXDEV) ? 0 : rc;
}

bool storage_is_local(const char *path)
{
	auto_safe_dir struct safe_dir dir = SAFE_DIR_NONE;

	return open_above(&dir, path) == 0 && mount_is_local(dir.fd);
}

/* Only root can mount a tmpfs here, so its source proves who did. */
int storage_open_tmpfs(int parent_fd, const char *name)
{
	auto_close int pin = openat(parent_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct mount_info mount;

	if (pin < 0 || !mount_is_at(parent_fd, name) || mount_describe(pin, &mount) < 0 ||
	    strcmp(mount.type, "tmpfs") != 0 || strcmp(mount.source, TMPFS_SOURCE) != 0)
		return -ENOENT;

	int fd = openat(pin, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int mount_tmpfs(int fd, int64_t bytes)
{
	struct statvfs below;
	struct stat status;

	if (fstat(fd, &status) < 0 || fstatvfs(fd, &below) < 0)
		return -errno;

	unsigned long flags = MS_NOSUID | MS_NODEV;
	if (below.f_flag & ST_NOEXEC)
		flags |= MS_NOEXEC;

	const char *options = TEXT("size=%" PRId64 ",mode=%o,uid=%u,gid=%u", bytes,
				   status.st_mode & ALLPERMS, status.st_uid, status.st_gid);
	return mount(TMPFS_SOURCE, TEXT("/proc/self/fd/%d", fd), "tmpfs", flags, options) < 0
		       ? -errno
		       : 0;
}

int storage_check_limit(const char *path, const struct size_limit *limit)
{
	auto_safe_dir struct safe_dir dir = SAFE_DIR_NONE;
	struct mount_info mount;
	if (!limit->project)
		return 0;

	int rc = open_above(&dir, path) ?: mount_describe(dir.fd, &mount);
	return rc != 0 || strcmp(mount.type, "tmpfs") == 0 ? rc : quota_check(dir.fd);
}

int storage_apply_limit(int fd, const struct size_limit *limit)
{
	struct mount_info mount;
	if (!limit->bytes)
		return 0;

	int rc = mount_describe(fd, &mount);
	if (rc < 0)
		return rc;

	bool in_memory = strcmp(mount.type, "tmpfs") == 0;
	if (in_memory && strcmp(mount.source, TMPFS_SOURCE) == 0 && mount_is_at(fd, ".."))
		return 0; /* an earlier Prolog has made it */
	/* A tmpfs would hide what is there, perhaps from a running job of the same user. */
	if (in_memory || !limit->project)
		return folder_is_empty(fd) ? mount_tmpfs(fd, limit->bytes) : 0;
	return quota_set_limit(fd, limit->project, limit->bytes)
		       ?: quota_join_project(fd, limit->project);
}

int storage_lift_limit(const struct run *run, const char *path, const struct size_limit *limit)
{
	auto_safe_dir struct safe_dir dir = SAFE_DIR_NONE;
	if (!limit->project || !run_may_destroy(run))
		return 0;

	int rc = open_above(&dir, path) ?: quota_set_limit(dir.fd, limit->project, 0);
	return rc == -EOPNOTSUPP ? 0 : rc;
}

bool storage_explain(const struct config *config, const char *path, int error, const char *what,
		     char why[static TEXT_MAX])
{
	const char *mount_point = config_mount_point_of(config, path);

	if (error == -ENOMEDIUM && mount_point)
		(void)text_printed(why, "cannot %s: %s is not mounted", what, ESCAPED(mount_point));
	else if (error == -EOPNOTSUPP)
		(void)text_printed(
			why,
			"cannot %s: size needs XFS or ext4 mounted with prjquota, or tmpfs = yes",
			what);
	else if (error == -EREMOTE)
		(void)text_printed(
			why,
			"cannot %s: other nodes may share it, so it needs %%n in its path, or remove = no",
			what);
	else
		return false;
	return true;
}
