#include "cleanup/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "cleanup/destroy.h"
#include "cleanup/exempt.h"
#include "slurm/cgroup_mounts.h"
#include "sys/process.h"
#include "sys/scope.h"

enum {
	PID_LIMIT = 1 << 22, /* the kernel's */
	MAX_CATCH_UPS = 100,
	RECHECK_MS = 200,
	STOP_WAIT_MS = 1000,
	NO_SIGNAL = 0, /* as for kill(): only find out who is there */
};

/* What has been done about a pid. These never choose whom to kill, so reuse of a pid is harmless.
 */
enum pid_flag {
	PID_OUR_ANCESTOR = 1 << 0,
	PID_REPORTED = 1 << 1,
	PID_COUNTED = 1 << 2,
	PID_KILLED = 1 << 3,
};

struct kill_loop {
	struct sweep *sweep;

	/* Whose processes: a job's... */
	const struct cgroup_job *job;
	const char *our_cgroups; /* the text of /proc/self/cgroup */
	/* ...those that hold a job's GPUs... */
	struct gpu_claims *gpus;
	/* ...or else a user's. */
	const struct config *config;
	const struct uid_set *user;
	const struct job_list *jobs;
	enum condor_jobs condor;

	unsigned char *flags;		/* by pid */
	char cgroup[SWEEP_CGROUP_SIZE]; /* of the process at hand, for the event; "" if it is a
					   job's */
	int signal_number;		/* what this scan of /proc sends */
	bool is_last_scan;		/* so that what has had SIGKILL before is a survivor */
	bool skipped;			/* no signal was sent, so there is nothing to wait for */
	int64_t began_ms;  /* when the first SIGTERM was sent, and later the first SIGKILL */
	int last_found_fd; /* the last process that the latest scan found alive, or -1 */
	bool any_awake;	   /* of those that it found */
	int first_error;
	struct cgroup_mounts mounts; /* listed once a process has outlived a SIGKILL */
};

/* Gathering the facts about one process. Each returns an enum process_verdict or -errno. */

/* A process in exit() that has given up its memory shows no cgroup on v1, but is still listed. */
static int is_listed_in_job(const struct cgroup_job *job, const struct process *process)
{
	auto_pids struct pids pids = { 0 };

	if (process->status.peak_kib > 0 || !strchr("RD", process->status.state))
		return false;

	int rc = cgroup_job_list_pids(job, &pids);
	for (size_t i = 0; i < pids.count; i++)
		if (pids.items[i] == process->pid)
			return true;
	return rc;
}

static int judge_for_job(const struct kill_loop *loop, const struct process *process,
			 struct process_facts *facts)
{
	const struct cgroup_name *job = &loop->job->name;
	auto_free char *cgroups = NULL;
	struct proc_stat stat = { 0 };

	int rc = cgroup_path_read(process_live_fd(process), &cgroups);
	if (rc == 0)
		rc = cgroup_path_parse_proc(cgroups, &facts->cgroup) == CGROUP_IN_JOB
			     ? cgroup_name_is(&facts->cgroup, job->job_id, job->sluid, job->node)
			     : is_listed_in_job(loop->job, process);
	facts->in_the_job = rc > 0;
	if (facts->in_the_job && process->status.uid == 0)
		rc = proc_stat_read(process->fd, &stat);
	if (rc < 0)
		return rc;

	facts->in_our_cgroups = strcmp(cgroups, loop->our_cgroups) == 0;
	facts->is_kernel_thread = stat.kernel_thread;
	return (int)rules_judge_job_process(facts);
}

static int judge_for_user(struct kill_loop *loop, const struct process *process,
			  struct process_facts *facts)
{
	/* Most processes are other users', and need not be looked into. */
	if (!uid_set_has(loop->user, process->status.uid))
		return PROCESS_UNRELATED;

	auto_free char *cgroups = NULL;
	int rc = cgroup_path_read(process_live_fd(process), &cgroups);
	if (rc < 0)
		return rc;
	int protection = exempt_find_protection(loop->config, process_live_fd(process),
						&process->status, &loop->condor);
	if (protection < 0)
		return protection;

	cgroup_path_longest(cgroups, loop->cgroup, sizeof(loop->cgroup));
	facts->location = cgroup_path_parse_proc(cgroups, &facts->cgroup);
	facts->protection = (enum protection)protection;
	return (int)rules_judge_user_process(loop->config, loop->user, loop->jobs, facts);
}

static int judge_for_gpus(const struct kill_loop *loop, const struct process *process,
			  const struct process_facts *facts)
{
	int holder = gpu_holders_may_be_left_over(loop->gpus, process)
			     ? gpu_holders_judge(loop->gpus, process, UINT64_MAX)
			     : HOLDER_NONE;

	return holder < 0 ? holder : (int)rules_judge_gpu_process((enum gpu_holder)holder, facts);
}

static int judge(struct kill_loop *loop, const struct process *process, struct process_facts *facts)
{
	if (loop->gpus)
		return judge_for_gpus(loop, process, facts);
	return loop->user ? judge_for_user(loop, process, facts)
			  : judge_for_job(loop, process, facts);
}

/* One that cannot be read counts too: it may have left a child since it was listed. */
static bool may_be_left_of_job(const struct kill_loop *loop, pid_t pid)
{
	struct proc_status status;
	auto_free char *cgroups = NULL;
	auto_close int fd = proc_open_status(pid, &status);
	if (fd < 0 || cgroup_path_read(fd, &cgroups) < 0)
		return true;

	struct process_facts facts = { &status, .in_the_job = true,
				       .in_our_cgroups = strcmp(cgroups, loop->our_cgroups) == 0 };
	return rules_judge_job_process(&facts) == PROCESS_KILL;
}

/* A hundred times as fast as a scan of /proc. Returns 0 if surely none is left, 1, or -errno. */
static int any_may_be_left(const struct kill_loop *loop)
{
	auto_pids struct pids pids = { 0 };

	if (loop->gpus)
		return true;
	if (loop->user)
		return loop->user->range_count > 0 || proc_user_has_any(loop->user->uid);

	int rc = cgroup_job_list_pids(loop->job, &pids);
	for (size_t i = 0; i < pids.count; i++)
		if (may_be_left_of_job(loop, pids.items[i]))
			return true;
	return rc;
}

/* Signalling one process. */

static void note(struct kill_loop *loop, const struct process *process, enum sweep_verdict verdict,
		 int error)
{
	if (loop->first_error == 0)
		loop->first_error = error;
	sweep_note(loop->sweep,
		   &(struct sweep_item){ SWEEP_PROCESS, verdict, error, process->status.uid,
					 process->pid, .name = process->status.name,
					 .cgroup = loop->cgroup });
}

static void note_survivor(struct kill_loop *loop, const struct process *process)
{
	struct proc_stat stat;
	if (proc_stat_read(process->fd, &stat) < 0)
		return;

	struct sweep_survivor survivor = {
		.pid = process->pid,
		.uid = process->status.uid,
		.started_ms = stat.started_ms,
		.state = process->status.state,
		.waited_s = (unsigned)((monotonic_ms() - loop->began_ms) / 1000),
	};
	(void)text_copy(survivor.command, sizeof(survivor.command), process->status.name);
	sweep_note_survivor(loop->sweep, &survivor);
	loop->first_error = -ETIMEDOUT;
}

/* Set FLAG for PID. Returns whether it is new. */
static bool set_flag(struct kill_loop *loop, pid_t pid, enum pid_flag flag)
{
	bool is_new = !(loop->flags[pid] & flag);

	loop->flags[pid] |= (unsigned char)flag;
	return is_new;
}

static int send_signal(struct kill_loop *loop, const struct process *process)
{
	enum sweep_mode mode = loop->sweep->mode;

	if (loop->began_ms == 0)
		loop->began_ms = monotonic_ms();
	int rc = destroy_signal(mode, process->fd, process->pid, loop->signal_number);
	if (rc != 0) {
		loop->skipped |= rc == DESTROY_SKIPPED;
		return rc < 0 ? rc : 0;
	}

	if (loop->signal_number == SIGTERM)
		(void)destroy_signal(mode, process->fd, process->pid, SIGCONT);
	if (loop->signal_number != SIGKILL || set_flag(loop, process->pid, PID_KILLED))
		return 0;

	/* It has had SIGKILL before, and is still here. */
	if (loop->is_last_scan) {
		note_survivor(loop, process);
		return 0;
	}
	if (loop->mounts.count == 0)
		(void)cgroup_mounts_list(&loop->mounts);
	if (loop->mounts.freezer[0])
		cgroup_release_frozen(mode, loop->mounts.freezer, process_live_fd(process),
				      process->pid);
	return 0;
}

static void signal_if_allowed(struct kill_loop *loop, pid_t pid)
{
	auto_process struct process process = PROCESS_CLOSED(pid);
	struct process_facts facts = { &process.status,
				       .is_our_ancestor = loop->flags[pid] & PID_OUR_ANCESTOR };

	loop->cgroup[0] = '\0';
	int rc = process_open(&process);
	if (rc == 0)
		rc = judge(loop, &process, &facts);

	if (rc == PROCESS_KILL && (rc = send_signal(loop, &process)) == 0) {
		if (loop->signal_number != NO_SIGNAL && set_flag(loop, pid, PID_COUNTED))
			note(loop, &process, SWEEP_REMOVED, 0);
		loop->any_awake |= process.status.state == 'R' || process.status.state == 'S';
		close_fdp(&loop->last_found_fd);
		loop->last_found_fd = take_fd(&process.fd);
	} else if (rc != PROCESS_UNRELATED && rc != -ESRCH && set_flag(loop, pid, PID_REPORTED)) {
		if (rc < 0)
			note(loop, &process, SWEEP_FAILED, rc);
		else
			note(loop, &process, rc == PROCESS_OURS ? SWEEP_OURSELVES : SWEEP_SPARED,
			     0);
	}
}

/* Scanning /proc. */

/* The pid that was given out last, or 0 if that is not known. */
static pid_t newest_pid(void)
{
	char text[128];
	if (file_read(AT_FDCWD, "/proc/loadavg", text, sizeof(text)) < 0 || !strchr(text, ' '))
		return 0;

	long pid = strtol(strrchr(text, ' '), NULL, 10);
	return pid > 0 && pid < PID_LIMIT ? (pid_t)pid : 0;
}

/*
 * A process that keeps forking and exiting is never where a listing says. So try each pid given out
 * since SEEN, until we have caught up. tgkill() with no signal tells a process from a thread.
 */
static void catch_up(struct kill_loop *loop, pid_t seen)
{
	for (int round = 0; round < MAX_CATCH_UPS && seen != 0; round++) {
		pid_t newest = newest_pid();
		if (newest == seen)
			return;

		for (pid_t pid = newest < seen ? 1 : seen + 1; pid <= newest; pid++)
			if (syscall(SYS_tgkill, pid, pid, NO_SIGNAL) == 0)
				signal_if_allowed(loop, pid);
		seen = newest;
	}
}

/* Send a signal to each process that is left. Returns 1 if there was one, 0 if not, or -errno. */
static int scan(struct kill_loop *loop, int signal_number)
{
	auto_pids struct pids pids = { 0 };
	int rc = any_may_be_left(loop);
	if (rc <= 0)
		return rc;

	pid_t newest = newest_pid();
	close_fdp(&loop->last_found_fd);
	loop->any_awake = false;
	loop->signal_number = signal_number;

	/* The list is whole before the first SIGTERM, so it lacks what a signal handler starts. */
	rc = proc_list(&pids);
	for (size_t i = 0; rc == 0 && i < pids.count && pids.items[i] < PID_LIMIT; i++)
		signal_if_allowed(loop, pids.items[i]);
	if (signal_number == SIGTERM)
		loop->signal_number = NO_SIGNAL;
	catch_up(loop, newest);
	return rc < 0 ? rc : loop->last_found_fd >= 0;
}

/* While one of them lives there is no need to look at the rest. */
static void wait_for_last_found(const struct kill_loop *loop, struct deadline deadline)
{
	struct proc_status status;
	int64_t pause_us = 0;

	while (deadline_pause(deadline, &pause_us) &&
	       proc_status_read(loop->last_found_fd, &status) == 0 && !proc_is_dead(&status))
		continue;
}

static struct deadline after_first_signal(const struct kill_loop *loop, int64_t wait_ms)
{
	return deadline_in(wait_ms - (monotonic_ms() - loop->began_ms));
}

/* What starts during the grace gets no SIGTERM, as it may be saving work. Returns as scan() does.
 */
static int terminate_all(struct kill_loop *loop, int64_t grace_ms)
{
	for (int signal_number = SIGTERM;; signal_number = NO_SIGNAL) {
		int rc = scan(loop, signal_number);
		if (rc <= 0 || loop->skipped)
			return rc < 0 ? rc : 0;

		struct deadline deadline = after_first_signal(loop, grace_ms);
		wait_for_last_found(loop, deadline);
		if (deadline_passed(deadline))
			return 1;
	}
}

/* A fork bomb replaces each process that dies. Once all are stopped, it can make no more. */
static int stop_all(struct kill_loop *loop, struct deadline limit)
{
	struct deadline deadline = deadline_earlier(limit, deadline_in(STOP_WAIT_MS));
	int64_t pause_us = 0;
	int rc;

	do
		rc = scan(loop, SIGSTOP);
	while (rc > 0 && loop->any_awake && deadline_pause(deadline, &pause_us));
	return rc;
}

static int kill_all(struct kill_loop *loop, int64_t kill_wait_ms)
{
	loop->began_ms = 0;
	for (int round = 0;; round++) {
		int rc = round >= 2 ? stop_all(loop, after_first_signal(loop, kill_wait_ms)) : 1;
		if (rc > 0)
			rc = scan(loop, SIGKILL);
		if (rc <= 0)
			return rc;

		struct deadline deadline = after_first_signal(loop, kill_wait_ms);
		wait_for_last_found(loop, deadline_earlier(deadline, deadline_in(RECHECK_MS)));
		loop->is_last_scan = round > 0 && deadline_passed(deadline);
		if (loop->is_last_scan)
			return scan(loop, SIGKILL);
	}
}

static int flag_our_ancestors(struct kill_loop *loop)
{
	struct proc_status status = { .parent = getpid() };

	(void)set_flag(loop, 1, PID_OUR_ANCESTOR);
	while (status.parent > 0 && set_flag(loop, status.parent, PID_OUR_ANCESTOR)) {
		auto_close int fd = proc_open_status(status.parent, &status);
		if (fd < 0)
			return fd;
	}
	return 0;
}

static int terminate_and_kill(struct kill_loop *loop, struct kill_waits waits)
{
	int rc = any_may_be_left(loop);

	if (rc > 0) {
		/* Only the pages that are touched take memory. */
		loop->flags = calloc(PID_LIMIT, 1);
		loop->last_found_fd = -1;
		rc = loop->flags ? flag_our_ancestors(loop) : -ENOMEM;
		if (rc == 0)
			rc = terminate_all(loop, waits.grace_ms);
		if (rc > 0)
			rc = kill_all(loop, waits.kill_wait_ms);
		close_fdp(&loop->last_found_fd);
		cgroup_mounts_free(&loop->mounts);
		free(loop->flags);
	}
	/* Some are left and none is a survivor, so something keeps starting more. */
	if (rc > 0 && loop->first_error == 0)
		rc = -EAGAIN;
	if (rc < 0)
		note(loop, &(struct process){ 0 }, SWEEP_FAILED, rc);
	return loop->first_error;
}

int processes_kill_user(struct sweep *sweep, const struct config *config,
			const struct uid_set *user, const struct job_list *jobs,
			struct kill_waits waits)
{
	struct kill_loop loop = { sweep, .config = config, .user = user, .jobs = jobs };

	return uid_set_has(user, 0) ? -EINVAL : terminate_and_kill(&loop, waits);
}

int processes_kill_gpu_holders(struct sweep *sweep, struct gpu_claims *claims,
			       struct kill_waits waits)
{
	return terminate_and_kill(&(struct kill_loop){ sweep, .gpus = claims }, waits);
}

int processes_kill_job(struct sweep *sweep, const struct cgroup_job *job, struct kill_waits waits)
{
	auto_free char *our_cgroups = NULL;
	auto_close int self = proc_open(getpid());
	int rc = self < 0 ? self : cgroup_path_read(self, &our_cgroups);
	if (rc < 0)
		return rc;

	struct kill_loop loop = { sweep, .job = job, .our_cgroups = our_cgroups };
	cgroup_job_thaw(sweep->mode, job);
	rc = terminate_and_kill(&loop, waits);
	/* While a slurmstepd is in there, the groups are for it to remove. */
	if (cgroup_job_populated(job) == 0)
		cgroup_job_remove(sweep->mode, job);
	return rc;
}
