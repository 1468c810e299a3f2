/*
 * End the processes of a user or of a job.
 *
 * Each gets SIGTERM and SIGCONT, and SIGKILL if it still lives after the grace. What starts during
 * the grace gets only the SIGKILL. The calls return as soon as none lives; a zombie does not. They
 * never signal the caller, its ancestors, pid 1 or a kernel thread. They return 0, -ETIMEDOUT if a
 * process outlived kill_wait (see the tally's survivors), or another -errno if some process could
 * not be judged or signalled.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "sweep/cgroup.h"
#include "sweep/sweep.h"
#include "sweep/uid_set.h"
#include "sys/proc.h"

struct process_waits {
	int64_t grace_ms;
	int64_t kill_wait_ms;
};

/*
 * Whether to leave a process alone; in doubt, true. PROC_FD is its folder in /proc or, if its
 * main thread has ended, that of a live thread. It is asked again before each signal.
 */
typedef bool process_spare(int proc_fd, const struct proc_status *status, void *data);

/*
 * End each process whose real uid is in UIDS, unless SPARE (which may be NULL) says otherwise.
 * Costs one system call if a plain uid has no process. Refuses root with -EINVAL.
 */
int process_end_of_user(struct sweep *sweep, const struct uid_set *uids, struct process_waits waits,
			process_spare *spare, void *data);

/*
 * End each process in the cgroup of JOB, whatever its uid, and remove the groups that are then
 * empty. A hook may itself run in there, so slurmstepd stays, and so does any process of root in
 * the caller's own cgroup. After a dry run these processes are still there for
 * process_end_of_user() to count again, unless its SPARE knows them.
 */
int process_end_of_job(struct sweep *sweep, const struct cgroup_job *job,
		       struct process_waits waits);
