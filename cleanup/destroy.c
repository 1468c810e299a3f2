/*
 * The third of the three files that an audit reads, after epilog/epilog.c and cleanup/rules.c. It
 * has every signal, unlink, rename, unmount and IPC removal that root aims at a user's things, and
 * the one test that keeps a dry run from making them.
 *
 * A process is named by its open folder in /proc, and a file by one name in an open folder. So a
 * user cannot redirect a call by reusing a pid or by putting a link in a path.
 *
 * In a dry run each function succeeds. It returns DESTROY_SKIPPED in place of 0 if its caller would
 * otherwise wait for the effect or build on it.
 */
#include "cleanup/destroy.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "gpu/driver.h"
#include "sys/child.h"
#include "sys/file.h"
#include "sys/proc.h"
#include "sys/scope.h"
#include "sys/text.h"

/*
 * A run is dry with `mode = report`, which is the default, and with --dry-run. While the
 * configuration is invalid, every sweep is dry too (see worker_start()).
 */
static bool is_dry_run(enum sweep_mode mode)
{
	return mode != SWEEP_ACT;
}

static int result_of(int returned)
{
	return returned < 0 ? -errno : 0;
}

int destroy_signal(enum sweep_mode mode, int proc_fd, pid_t pid, int signal_number)
{
	return is_dry_run(mode) ? DESTROY_SKIPPED : proc_signal(proc_fd, pid, signal_number);
}

int destroy_thaw_cgroup(enum sweep_mode mode, int group_fd)
{
	if (is_dry_run(mode))
		return 0;

	int rc = file_write(group_fd, "freezer.state", "THAWED");
	return rc == -ENOENT ? file_write(group_fd, "cgroup.freeze", "0") : rc;
}

/* This needs a pid, but the caller has just seen the process frozen, and so unable to exit. */
int destroy_thaw_process(enum sweep_mode mode, const char *freezer_root, pid_t pid)
{
	if (is_dry_run(mode))
		return 0;
	return file_write(AT_FDCWD, TEXT("%s/cgroup.procs", freezer_root), TEXT("%d", pid));
}

/* An id holds a sequence number, so it is not soon given to another object. */
int destroy_system_v(enum sweep_mode mode, enum sweep_kind kind, int id)
{
	if (is_dry_run(mode))
		return 0;
	if (kind == SWEEP_SEGMENT)
		return result_of(shmctl(id, IPC_RMID, NULL));
	if (kind == SWEEP_SEMAPHORES)
		return result_of(semctl(id, 0, IPC_RMID));
	return result_of(msgctl(id, IPC_RMID, NULL));
}

int destroy_file(enum sweep_mode mode, int dir_fd, const char *name)
{
	return is_dry_run(mode) ? 0 : result_of(unlinkat(dir_fd, name, 0));
}

int destroy_empty_dir(enum sweep_mode mode, int dir_fd, const char *name)
{
	return is_dry_run(mode) ? 0 : result_of(unlinkat(dir_fd, name, AT_REMOVEDIR));
}

int destroy_mount(enum sweep_mode mode, int dir_fd, const char *name)
{
	if (is_dry_run(mode))
		return DESTROY_SKIPPED;

	/* O_PATH holds the mount without opening it, so one that never answers cannot block us. */
	auto_close int fd = openat(dir_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return -errno;

	/* A recursive bind of /home shares its unmounts with the real one until it is private. */
	const char *path = TEXT("/proc/self/fd/%d", fd);
	if (mount(NULL, path, NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return -errno;
	return result_of(umount2(path, MNT_DETACH));
}

int destroy_rename(enum sweep_mode mode, int dir_fd, const char *name, const char *new_name)
{
	return is_dry_run(mode) ? 0 : result_of(renameat(dir_fd, name, dir_fd, new_name));
}

int destroy_move_to_trash(enum sweep_mode mode, int dir_fd, const char *name, int fd, int trash_fd,
			  uint32_t job_id)
{
	struct stat meant;
	struct stat moved;

	if (is_dry_run(mode))
		return 0;
	if (fstat(fd, &meant) < 0)
		return -errno;

	/* The inode number sets it apart from an earlier run of the same job. */
	const char *entry = TEXT("%" PRIu32 ".%ju", job_id, (uintmax_t)meant.st_ino);
	if (renameat(dir_fd, name, trash_fd, entry) < 0)
		return -errno;

	/* If the owner of the parent has just swapped in some other folder, that is put back. */
	if (fstatat(trash_fd, entry, &moved, AT_SYMLINK_NOFOLLOW) < 0 ||
	    moved.st_ino == meant.st_ino)
		return 0;
	(void)renameat(trash_fd, entry, dir_fd, name);
	return -ESTALE;
}

int destroy_mkdir(enum sweep_mode mode, int dir_fd, const char *name, mode_t permissions)
{
	return is_dry_run(mode) ? DESTROY_SKIPPED : result_of(mkdirat(dir_fd, name, permissions));
}

int destroy_page_cache(enum sweep_mode mode)
{
	if (is_dry_run(mode))
		return 0;

	/* The kernel drops only pages that have been written out. */
	sync();
	return file_write(AT_FDCWD, "/proc/sys/vm/drop_caches", "3\n");
}

int destroy_gpu_settings(enum sweep_mode mode, struct gpus *gpus, size_t index, unsigned settings)
{
	return is_dry_run(mode) ? 0 : nvidia_restore_defaults(gpus, index, settings);
}

int destroy_run_action(enum sweep_mode mode, char *const argv[], char *const envp[],
		       struct deadline deadline, struct child_output *output)
{
	return is_dry_run(mode) ? 0 : child_run_capturing(argv, envp, deadline, output);
}
