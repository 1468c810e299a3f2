#include "sweep/process.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "sweep/hunt.h"
#include "sys/scope.h"

struct user_quarry {
	const struct uid_set *uids;
	process_spare *spare;
	void *spare_data;
};

struct job_quarry {
	const struct cgroup_job *job;
	char *own_cgroups; /* the text of /proc/self/cgroup */
};

/* The kernel goes through its tasks a hundred times as fast as we can through /proc. */
static int user_may_exist(void *data)
{
	const struct user_quarry *user = data;

	errno = 0;
	return user->uids->range_count > 0 || getpriority(PRIO_USER, user->uids->uid) != -1 ||
	       errno != ESRCH;
}

static int judge_for_user(pid_t pid, int proc_fd, const struct proc_status *status, void *data)
{
	const struct user_quarry *user = data;

	(void)pid;
	if (!uid_set_has(user->uids, status->uid))
		return HUNT_UNRELATED;
	return user->spare && user->spare(proc_fd, status, user->spare_data) ? HUNT_SPARE
									     : HUNT_END;
}

int process_end_of_user(struct sweep *sweep, const struct uid_set *uids, struct process_waits waits,
			process_spare *spare, void *data)
{
	struct user_quarry user = { uids, spare, data };

	if (uid_set_has(uids, 0))
		return -EINVAL;
	return hunt_down(sweep, &(struct quarry){ user_may_exist, judge_for_user, &user }, waits);
}

/* A user can name a process slurmstepd, but cannot make it root's. */
static bool runs_the_hook(const struct job_quarry *quarry, const struct proc_status *status,
			  const char *cgroups)
{
	return status->uid == 0 && (strcmp(status->name, "slurmstepd") == 0 ||
				    strcmp(cgroups, quarry->own_cgroups) == 0);
}

static int is_pid(pid_t pid, void *wanted)
{
	return pid == *(pid_t *)wanted;
}

static int judge_for_job(pid_t pid, int proc_fd, const struct proc_status *status, void *data)
{
	const struct job_quarry *quarry = data;
	const struct cgroup_name *job = &quarry->job->name;
	auto_free char *cgroups = NULL;
	struct cgroup_name name;

	int rc = cgroup_path_read(proc_fd, &cgroups);
	if (rc < 0)
		return rc;
	if (cgroup_path_parse_proc(cgroups, &name) == CGROUP_IN_JOB)
		rc = cgroup_name_is(&name, job->job_id, job->sluid, job->node);
	/* One that is in exit(), having given up its memory, shows no cgroup on v1. */
	else if (status->peak_kib == 0 && strchr("RD", status->state))
		rc = cgroup_job_each_pid(quarry->job, is_pid, &pid);
	if (rc <= 0)
		return rc;
	return runs_the_hook(quarry, status, cgroups) ? HUNT_OURSELVES : HUNT_END;
}

/* In doubt it is one. It may also have left a child since it was listed. */
static int is_leftover(pid_t pid, void *data)
{
	struct proc_status status;
	auto_free char *cgroups = NULL;
	auto_close int fd = proc_open(pid);

	return fd < 0 || proc_status_read(fd, &status) < 0 || cgroup_path_read(fd, &cgroups) < 0 ||
	       !runs_the_hook(data, &status, cgroups);
}

static int job_may_exist(void *data)
{
	const struct job_quarry *quarry = data;

	return cgroup_job_each_pid(quarry->job, is_leftover, data);
}

int process_end_of_job(struct sweep *sweep, const struct cgroup_job *job,
		       struct process_waits waits)
{
	auto_free char *own_cgroups = NULL;
	auto_close int self = proc_open(getpid());
	int rc = self < 0 ? self : cgroup_path_read(self, &own_cgroups);
	if (rc < 0)
		return rc;

	struct job_quarry quarry = { job, own_cgroups };
	if (sweep->mode == SWEEP_ACT)
		cgroup_job_thaw(job);
	rc = hunt_down(sweep, &(struct quarry){ job_may_exist, judge_for_job, &quarry }, waits);
	/* While a slurmstepd is in there, the groups are for it to remove. */
	if (sweep->mode == SWEEP_ACT && cgroup_job_populated(job) == 0)
		cgroup_job_remove(job);
	return rc;
}
