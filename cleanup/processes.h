/*
 * Kill the processes of a user, of a job, or those that hold a job's GPUs.
 *
 * Each gets SIGTERM and SIGCONT, and SIGKILL if it still lives after the grace. What starts during
 * the grace gets only the SIGKILL. The calls return as soon as none lives; a zombie does not. They
 * return 0, -ETIMEDOUT if a process outlived kill_wait (see the tally's survivors), or another
 * -errno if some process could not be judged or signalled.
 */
#pragma once

#include "cleanup/cgroup.h"
#include "cleanup/gpu_holders.h"
#include "cleanup/rules.h"

struct kill_waits {
	int64_t grace_ms;
	int64_t kill_wait_ms;
};

/* By rules_judge_user_process(). Costs one system call if a plain uid has none. Refuses root. */
int processes_kill_user(struct sweep *sweep, const struct config *config,
			const struct uid_set *user, const struct job_list *jobs,
			struct kill_waits waits);

/* By rules_judge_gpu_process(). */
int processes_kill_gpu_holders(struct sweep *sweep, struct gpu_claims *claims,
			       struct kill_waits waits);

/* By rules_judge_job_process(). The job's cgroups are thawed first, and removed once empty. */
int processes_kill_job(struct sweep *sweep, const struct cgroup_job *job, struct kill_waits waits);
