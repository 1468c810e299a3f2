#include "sweep/hunt.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "sys/array.h"
#include "sys/deadline.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	PID_LIMIT = 1 << 22, /* the kernel's */
	MAX_CHASES = 100,
	RECHECK_MS = 200,
	STOP_WAIT_MS = 1000,
};

/* What a look through /proc does to those that it finds. */
enum blow {
	BLOW_NONE,
	BLOW_TERM,
	BLOW_STOP,
	BLOW_KILL,
	BLOW_LAST,
};

/* What has been done about a pid. One that is stale, after reuse, never picks a victim. */
enum mark {
	MARK_OURSELVES = 1 << 0,
	MARK_REPORTED = 1 << 1,
	MARK_COUNTED = 1 << 2,
	MARK_KILLED = 1 << 3,
};

struct hunt {
	struct sweep *sweep;
	const struct quarry *quarry;
	unsigned char *marks; /* by pid */
	enum blow blow;
	int64_t blow_began_ms; /* when the first SIGTERM was sent, then the first SIGKILL */
	int witness_fd;	       /* the last that the latest look found alive, or -1 */
	bool any_awake;	       /* of those that it found */
	int first_error;
};

struct process {
	pid_t pid;
	int fd;
	int thread_fd;		   /* a live thread if the main one has ended, or -1 */
	struct proc_status status; /* that thread's, then */
};

static void process_close(struct process *process)
{
	close_fdp(&process->fd);
	close_fdp(&process->thread_fd);
}

#define auto_process __attribute__((cleanup(process_close)))

/* A main thread that has ended shows state Z and, on v1, no cgroup. */
static int find_live_thread(struct process *process)
{
	auto_closedir DIR *threads = folder_open(process->fd, "task");
	const char *name;

	while (threads && folder_next(threads, &name) > 0) {
		auto_close int fd = openat(dirfd(threads), name, O_PATH | O_DIRECTORY | O_CLOEXEC);

		if (fd >= 0 && proc_status_read(fd, &process->status) == 0 &&
		    !strchr("ZX", process->status.state)) {
			process->thread_fd = take_fd(&fd);
			return 0;
		}
	}
	return threads || errno == ENOENT ? -ESRCH : -errno;
}

/* Returns 0, -ESRCH if it no longer runs, or -errno. */
static int process_open(struct process *process)
{
	process->fd = proc_open(process->pid);
	int rc = process->fd < 0 ? process->fd : proc_status_read(process->fd, &process->status);
	if (rc < 0)
		return rc;
	if (proc_is_dead(&process->status))
		return -ESRCH;
	return process->status.state == 'Z' ? find_live_thread(process) : 0;
}

static int live_fd(const struct process *process)
{
	return process->thread_fd >= 0 ? process->thread_fd : process->fd;
}

static void note(struct hunt *hunt, const struct process *process, enum sweep_verdict verdict,
		 int error)
{
	if (hunt->first_error == 0)
		hunt->first_error = error;
	sweep_note(hunt->sweep,
		   &(struct sweep_item){ SWEEP_PROCESS, verdict, error, process->status.uid,
					 process->pid, .name = process->status.name });
}

static void note_survivor(struct hunt *hunt, const struct process *process)
{
	struct proc_stat stat;
	if (proc_stat_read(process->fd, &stat) < 0)
		return;

	struct sweep_survivor survivor = {
		.pid = process->pid,
		.uid = process->status.uid,
		.started_ms = stat.started_ms,
		.state = process->status.state,
		.waited_s = (unsigned)((monotonic_ms() - hunt->blow_began_ms) / 1000),
	};
	(void)text_copy(survivor.command, sizeof(survivor.command), process->status.name);
	sweep_note_survivor(hunt->sweep, &survivor);
	hunt->first_error = -ETIMEDOUT;
}

/* Set MARK on PID. Returns whether it is new. */
static bool set_mark(struct hunt *hunt, pid_t pid, enum mark mark)
{
	bool is_new = !(hunt->marks[pid] & mark);

	hunt->marks[pid] |= (unsigned char)mark;
	return is_new;
}

static int ask_to_end(const struct process *process)
{
	int rc = proc_signal(process->fd, process->pid, SIGTERM);

	if (rc == 0)
		(void)proc_signal(process->fd, process->pid, SIGCONT);
	return rc;
}

static int force_to_end(struct hunt *hunt, const struct process *process)
{
	int rc = proc_signal(process->fd, process->pid, SIGKILL);
	if (rc < 0 || set_mark(hunt, process->pid, MARK_KILLED))
		return rc;

	if (hunt->blow == BLOW_LAST)
		note_survivor(hunt, process);
	else
		cgroup_release_frozen(live_fd(process), process->pid);
	return 0;
}

static int strike(struct hunt *hunt, const struct process *process)
{
	if (hunt->blow_began_ms == 0)
		hunt->blow_began_ms = monotonic_ms();
	if (hunt->blow == BLOW_NONE)
		return 0;
	if (hunt->blow == BLOW_TERM)
		return ask_to_end(process);
	if (hunt->blow == BLOW_STOP)
		return proc_signal(process->fd, process->pid, SIGSTOP);
	return force_to_end(hunt, process);
}

static int end(struct hunt *hunt, struct process *process)
{
	int rc = hunt->sweep->mode == SWEEP_ACT ? strike(hunt, process) : 0;
	if (rc < 0)
		return rc;

	if (hunt->blow != BLOW_NONE && set_mark(hunt, process->pid, MARK_COUNTED))
		note(hunt, process, SWEEP_REMOVED, 0);
	hunt->any_awake |= process->status.state == 'R' || process->status.state == 'S';
	close_fdp(&hunt->witness_fd);
	hunt->witness_fd = take_fd(&process->fd);
	return 0;
}

static int judge(const struct hunt *hunt, const struct process *process)
{
	const struct quarry *quarry = hunt->quarry;
	int finding = quarry->judge(process->pid, live_fd(process), &process->status, quarry->data);
	if (finding != HUNT_END)
		return finding;
	if (hunt->marks[process->pid] & MARK_OURSELVES)
		return HUNT_OURSELVES;
	if (process->status.uid != 0)
		return HUNT_END;

	struct proc_stat stat;
	int rc = proc_stat_read(process->fd, &stat);
	if (rc < 0)
		return rc;
	return stat.kernel_thread ? HUNT_UNRELATED : HUNT_END;
}

static void visit(struct hunt *hunt, pid_t pid)
{
	auto_process struct process process = { .pid = pid, .fd = -1, .thread_fd = -1 };

	int rc = process_open(&process);
	if (rc == 0)
		rc = judge(hunt, &process);
	if (rc == HUNT_END)
		rc = end(hunt, &process);
	if (rc == HUNT_UNRELATED || rc == -ESRCH || !set_mark(hunt, pid, MARK_REPORTED))
		return;

	if (rc < 0)
		note(hunt, &process, SWEEP_FAILED, rc);
	else
		note(hunt, &process, rc == HUNT_SPARE ? SWEEP_SPARED : SWEEP_OURSELVES, 0);
}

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
 * A process that keeps forking and exiting is never where a listing says. So visit each pid given
 * out since SEEN, until we have caught up. tgkill() tells a process from a thread.
 */
static void chase(struct hunt *hunt, pid_t seen)
{
	for (int round = 0; round < MAX_CHASES && seen != 0; round++) {
		pid_t newest = newest_pid();
		if (newest == seen)
			return;

		for (pid_t pid = newest < seen ? 1 : seen + 1; pid <= newest; pid++)
			if (syscall(SYS_tgkill, pid, pid, 0) == 0)
				visit(hunt, pid);
		seen = newest;
	}
}

/* The list is whole before the first signal, so it lacks what a signal handler starts. */
static int visit_listed(struct hunt *hunt)
{
	auto_free pid_t *pids = NULL;
	size_t count = 0;
	auto_closedir DIR *proc = folder_open(AT_FDCWD, "/proc");
	if (!proc)
		return -errno;

	for (pid_t pid; (pid = proc_next(proc)) != 0 && pid < PID_LIMIT;) {
		pid_t *slot = pid < 0 ? NULL : array_push(pids, count);
		if (!slot)
			return pid < 0 ? pid : -ENOMEM;
		*slot = pid;
	}
	for (size_t i = 0; i < count; i++)
		visit(hunt, pids[i]);
	return 0;
}

/* Deal BLOW to each that is left. Returns 1 if there was one, 0 if not, or -errno. */
static int look(struct hunt *hunt, enum blow blow)
{
	int rc = hunt->quarry->may_exist(hunt->quarry->data);
	if (rc <= 0)
		return rc;

	pid_t newest = newest_pid();
	close_fdp(&hunt->witness_fd);
	hunt->any_awake = false;
	hunt->blow = blow;
	rc = visit_listed(hunt);
	hunt->blow = blow == BLOW_TERM ? BLOW_NONE : blow;
	chase(hunt, newest);
	return rc < 0 ? rc : hunt->witness_fd >= 0;
}

/* While one of them lives there is no need to look at the rest. */
static void outwait_witness(const struct hunt *hunt, struct deadline deadline)
{
	struct proc_status status;
	int64_t pause_us = 0;

	while (deadline_pause(deadline, &pause_us) &&
	       proc_status_read(hunt->witness_fd, &status) == 0 && !proc_is_dead(&status))
		continue;
}

static struct deadline after_blow(const struct hunt *hunt, int64_t wait_ms)
{
	return deadline_in(wait_ms - (monotonic_ms() - hunt->blow_began_ms));
}

/* What starts during the grace may be saving someone's work. Results are as for look(). */
static int ask_all(struct hunt *hunt, int64_t grace_ms)
{
	for (enum blow blow = BLOW_TERM;; blow = BLOW_NONE) {
		int rc = look(hunt, blow);
		if (rc <= 0 || hunt->sweep->mode == SWEEP_DRY_RUN)
			return rc < 0 ? rc : 0;

		struct deadline deadline = after_blow(hunt, grace_ms);
		outwait_witness(hunt, deadline);
		if (deadline_passed(deadline))
			return 1;
	}
}

/* A fork bomb refills each slot that a death frees. Stopped, it keeps them and makes no more. */
static int stop_all(struct hunt *hunt, struct deadline limit)
{
	struct deadline deadline = deadline_earlier(limit, deadline_in(STOP_WAIT_MS));
	int64_t pause_us = 0;
	int rc;

	do
		rc = look(hunt, BLOW_STOP);
	while (rc > 0 && hunt->any_awake && deadline_pause(deadline, &pause_us));
	return rc;
}

static int force_all(struct hunt *hunt, int64_t kill_wait_ms)
{
	hunt->blow_began_ms = 0;
	for (int round = 0;; round++) {
		int rc = round >= 2 ? stop_all(hunt, after_blow(hunt, kill_wait_ms)) : 1;
		if (rc > 0)
			rc = look(hunt, BLOW_KILL);
		if (rc <= 0)
			return rc;

		struct deadline deadline = after_blow(hunt, kill_wait_ms);
		outwait_witness(hunt, deadline_earlier(deadline, deadline_in(RECHECK_MS)));
		if (round > 0 && deadline_passed(deadline))
			return look(hunt, BLOW_LAST);
	}
}

static int mark_ourselves(struct hunt *hunt)
{
	struct proc_status status = { .parent = getpid() };

	(void)set_mark(hunt, 1, MARK_OURSELVES);
	while (status.parent > 0 && set_mark(hunt, status.parent, MARK_OURSELVES)) {
		auto_close int fd = proc_open(status.parent);
		int rc = fd < 0 ? fd : proc_status_read(fd, &status);

		if (rc < 0)
			return rc;
	}
	return 0;
}

static int pursue(struct hunt *hunt, struct process_waits waits)
{
	/* Only the pages that are touched take memory. */
	auto_free unsigned char *marks = calloc(PID_LIMIT, 1);
	if (!marks)
		return -ENOMEM;
	hunt->marks = marks;

	int rc = mark_ourselves(hunt);
	if (rc == 0)
		rc = ask_all(hunt, waits.grace_ms);
	if (rc > 0)
		rc = force_all(hunt, waits.kill_wait_ms);
	close_fdp(&hunt->witness_fd);
	hunt->marks = NULL;
	/* Some are left and none is a survivor: something keeps starting more. */
	return rc > 0 && hunt->first_error == 0 ? -EAGAIN : rc;
}

int hunt_down(struct sweep *sweep, const struct quarry *quarry, struct process_waits waits)
{
	struct hunt hunt = { .sweep = sweep, .quarry = quarry, .witness_fd = -1 };

	int rc = quarry->may_exist(quarry->data);
	if (rc > 0)
		rc = pursue(&hunt, waits);
	if (rc < 0)
		note(&hunt, &(struct process){ 0 }, SWEEP_FAILED, rc);
	return hunt.first_error;
}
