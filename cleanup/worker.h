/*
 * Every sweep runs in a worker process. Its parent holds the locks and kills it before letting go
 * of them, so a worker that wakes from a dead mount removes nothing more.
 *
 *	if (worker_start(&worker, run))
 *		worker_exit(some_sweep(&worker.sweep));
 *	result = worker_wait(&worker, absence);
 */
#pragma once

#include "cleanup/presence.h"
#include "sys/child.h"

enum {
	WORKER_LOOK_INTERVAL_MS = 20 /* the least time between two looks for the absent user */
};

enum work_result {
	WORK_DONE,
	WORK_FAILED,
	WORK_IN_USE,	/* it failed with -EBUSY, which any user can cause, or with -ENOMEDIUM */
	WORK_SURVIVORS, /* a process outlived SIGKILL */
	/* The rest were stopped, which says nothing about the node. */
	WORK_OUT_OF_TIME,
	WORK_ABORTED, /* the absent user came back */
	WORK_CRASHED,
};

#define WORK_OUT_OF_TIME_TEXT "cut off by the deadline"

struct worker {
	struct run *run;
	struct sweep sweep; /* for the worker's own use */
	struct child child;
	enum work_result result;
	int error; /* -errno */
};

/* Returns true in the worker, which must end with worker_exit(), and false in its parent. */
bool worker_start(struct worker *worker, struct run *run);

/* RC is 0 or -errno. */
_Noreturn void worker_exit(int rc);

/*
 * Wait until the worker ends, the run's deadline passes or ABSENCE, which may be NULL, has ended.
 * Afterwards the tally's failures, mounts and survivors are this worker's alone.
 */
enum work_result worker_wait(struct worker *worker, struct absence *absence);

/*
 * After WORK_SURVIVORS: add to the first survivor's wait the time since an earlier run, which used
 * the same KEY, first found it. Returns the whole wait, of which this run's was WAITED_MS.
 */
int64_t worker_add_up_waits(const struct worker *worker, const char *key, int64_t waited_ms);
void worker_forget_survivor(const char *key);

bool work_was_stopped(enum work_result result);

/* Whether it failed, and not just for a process, a lock or a mount that may change at any time. */
bool worker_would_fail_again(const struct worker *worker);

/* Say why the worker could not do WHAT, as in "remove old files", for JOB or NULL. Returns WHY. */
char *worker_explain(const struct worker *worker, const char *what, const struct job *job,
		     char why[static TEXT_MAX]);

/* Move the calling process to the top of each cgroup hierarchy. */
void worker_leave_cgroups(void);

/*
 * Start a process called NAME that goes on, at low priority, after the hook has returned. It leaves
 * the caller's session and cgroups first, so that neither slurmd nor systemd ends it with the hook.
 * Returns 0 in that process, which must end with _exit(), and its pid or -errno in the caller.
 */
pid_t worker_start_in_background(const char *name);

/* In such a process: go on at the usual priority. */
void worker_restore_priority(void);
