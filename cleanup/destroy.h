/*
 * Every system call by which root harms or changes a user's things. Nothing here decides anything:
 * cleanup/rules.c does that first. `make lint` fails if such a call appears anywhere else.
 *
 * Each returns 0 or -errno. In a dry run each does nothing and succeeds. Those whose caller would
 * go on to rely on the effect then return DESTROY_SKIPPED, as noted.
 */
#pragma once

#include "gpu/gpu.h"
#include "report/sweep.h"
#include "sys/child.h"

enum {
	DESTROY_SKIPPED = 1
};

/* Signal the process whose folder in /proc is PROC_FD. May return DESTROY_SKIPPED. */
int destroy_signal(enum sweep_mode mode, int proc_fd, pid_t pid, int signal_number);

/* Let frozen processes run, so that a signal reaches them: a whole cgroup, or one process on v1. */
int destroy_thaw_cgroup(enum sweep_mode mode, int group_fd);
int destroy_thaw_process(enum sweep_mode mode, const char *freezer_root, pid_t pid);

/* Remove the System V object ID. KIND is SWEEP_SEGMENT, SWEEP_SEMAPHORES or SWEEP_MESSAGE_QUEUE. */
int destroy_system_v(enum sweep_mode mode, enum sweep_kind kind, int id);

/* NAME is one component in the open folder DIR_FD, and is never followed if it is a link. */

/* Remove anything but a folder. A POSIX queue is such a file too. */
int destroy_file(enum sweep_mode mode, int dir_fd, const char *name);

/* Remove an empty folder, or a cgroup that has no process. */
int destroy_empty_dir(enum sweep_mode mode, int dir_fd, const char *name);

/* Detach the top mount at NAME, and those below it, even if in use. May return DESTROY_SKIPPED. */
int destroy_mount(enum sweep_mode mode, int dir_fd, const char *name);

/* Rename NAME within its folder, to clear the way for a job's folder or to undo that. */
int destroy_rename(enum sweep_mode mode, int dir_fd, const char *name, const char *new_name);

/* Move the folder NAME, which must still be the one that is open as FD, into TRASH_FD. */
int destroy_move_to_trash(enum sweep_mode mode, int dir_fd, const char *name, int fd, int trash_fd,
			  uint32_t job_id);

/* This destroys nothing, but a dry run must not make a trash. May return DESTROY_SKIPPED. */
int destroy_mkdir(enum sweep_mode mode, int dir_fd, const char *name, mode_t permissions);

int destroy_page_cache(enum sweep_mode mode);

/* Put SETTINGS of a GPU back to their defaults, as nvidia_restore_defaults() says. */
int destroy_gpu_settings(enum sweep_mode mode, struct gpus *gpus, size_t index, unsigned settings);

/* Run one of the site's actions, which may do anything. Returns as child_run_program() does. */
int destroy_run_action(enum sweep_mode mode, char *const argv[], char *const envp[],
		       struct deadline deadline, struct child_output *output);
