#include "cleanup/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <mntent.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "sys/log.h"
#include "sys/scope.h"
#include "sys/syscalls.h"

#define SURVIVORS STATE_RUNTIME "/survivors"
#define SURVIVOR_KIND "tidynode-survivor"

enum {
	SURVIVOR_VERSION = 1,
	LOOK_COST_FACTOR =
		20, /* looking for the absent user takes at most a twentieth of the time */
	DETACH_LIMIT_MS = 2000,
	LOWEST_CPU_PRIORITY = 19,
	IO_PRIORITY_OF_PROCESS = 1,
	/* The last of the best-effort class. The idle class could wait for ever on a busy node. */
	LOW_IO_PRIORITY = 2 << 13 | 7,
};

/* Each folder that is being swept may hold some 600 descriptors. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max) {
		limit.rlim_cur = limit.rlim_max;
		(void)setrlimit(RLIMIT_NOFILE, &limit);
	}
}

bool worker_start(struct worker *worker, struct run *run)
{
	struct event_findings *findings = run->event.findings;

	*worker = (struct worker){ .run = run,
				   .sweep = { .mode = run_may_destroy(run) ? SWEEP_ACT
									   : SWEEP_DRY_RUN,
					      .tally = &findings->tally,
					      .list = &findings->list,
					      .observer = run->observer,
					      .observer_data = run->observer_data },
				   .result = WORK_OUT_OF_TIME };
	findings->tally.failures = 0;
	findings->tally.cause[0] = '\0';
	findings->tally.mounts_left = 0;
	findings->tally.survivor_count = 0;
	if (deadline_passed(run->deadline))
		return false;

	pid_t pid = child_fork(&worker->child);
	if (pid < 0) {
		worker->result = WORK_FAILED;
		worker->error = pid;
	} else if (pid == 0) {
		raise_descriptor_limit();
	}
	return pid == 0;
}

void worker_exit(int rc)
{
	child_exit(rc);
}

static enum work_result result_of_exit(int rc)
{
	if (rc == -ECHILD)
		return WORK_CRASHED;
	if (rc == -EBUSY || rc == -ENOMEDIUM)
		return WORK_IN_USE;
	return rc < 0 ? WORK_FAILED : WORK_DONE;
}

static enum work_result watch(struct worker *worker, struct absence *absence)
{
	const struct run *run = worker->run;

	for (int64_t pause_ms = WORKER_LOOK_INTERVAL_MS;;) {
		worker->error = child_wait(&worker->child,
					   deadline_earlier(run->deadline, deadline_in(pause_ms)));
		if (!worker->child.pid)
			return result_of_exit(worker->error);
		if (deadline_passed(run->deadline))
			return WORK_OUT_OF_TIME;

		int64_t look_began_ms = monotonic_ms();
		if (absence && absence_has_ended(absence))
			return WORK_ABORTED;
		pause_ms = MAX(WORKER_LOOK_INTERVAL_MS,
			       (monotonic_ms() - look_began_ms) * LOOK_COST_FACTOR);
		if (run->show_progress)
			run->show_progress(worker->sweep.tally);
	}
}

enum work_result worker_wait(struct worker *worker, struct absence *absence)
{
	if (worker->child.pid)
		worker->result = watch(worker, absence);
	(void)child_kill(&worker->child);
	if (worker->sweep.tally->survivor_count > 0)
		worker->result = WORK_SURVIVORS;
	return worker->result;
}

int64_t worker_add_up_waits(const struct worker *worker, const char *key, int64_t waited_ms)
{
	struct sweep_survivor *survivor = &worker->sweep.tally->survivors[0];
	const char *process = TEXT("%d %" PRId64, survivor->pid, survivor->started_ms);
	int64_t now_ms = proc_uptime_ms();
	int64_t killed_ms = now_ms - waited_ms;
	struct record record;

	if (state_load(SURVIVORS, key, SURVIVOR_KIND, SURVIVOR_VERSION, &record) >= 0 &&
	    strcmp(record_get(&record, "process") ?: "", process) == 0 &&
	    record_get_number(&record, "killed_ms", 0, now_ms, &killed_ms) == 0) {
		survivor->waited_s = (unsigned)((now_ms - killed_ms) / 1000);
		return now_ms - killed_ms;
	}
	record_start(&record, SURVIVOR_KIND, SURVIVOR_VERSION);
	record_put(&record, "process", process);
	record_put_number(&record, "killed_ms", killed_ms);
	(void)state_store(SURVIVORS, key, &record, FILE_CACHED);
	return waited_ms;
}

void worker_forget_survivor(const char *key)
{
	(void)state_remove(SURVIVORS, key);
}

bool work_was_stopped(enum work_result result)
{
	return result >= WORK_OUT_OF_TIME;
}

bool worker_would_fail_again(const struct worker *worker)
{
	if (worker->result == WORK_FAILED)
		return worker->error != SWEEP_LOCKED_ERROR &&
		       !sweep_met_tree_in_use(worker->sweep.tally);
	return worker->result == WORK_OUT_OF_TIME || worker->result == WORK_CRASHED;
}

static char *describe_survivors(const struct sweep_tally *tally, const struct job *job,
				char text[static TEXT_MAX])
{
	const struct sweep_survivor *first = &tally->survivors[0];

	(void)text_format(text, TEXT_MAX, "%s left pid %d (%s) in state %c for %us",
			  job->id ? TEXT("job %" PRIu32, job->id) : JOB_OWNER(job), first->pid,
			  ESCAPED(first->command), first->state, first->waited_s);
	if (tally->survivor_count > 1)
		(void)text_append(text, TEXT_MAX, " and %" PRIu64 " more",
				  tally->survivor_count - 1);
	return text;
}

char *worker_explain(const struct worker *worker, const char *what, const struct job *job,
		     char why[static TEXT_MAX])
{
	static const char *const causes[] = {
		[WORK_OUT_OF_TIME] = WORK_OUT_OF_TIME_TEXT,
		[WORK_ABORTED] = "stopped because new work has started on the node",
		[WORK_CRASHED] = "its worker process died",
	};
	const struct sweep_tally *tally = worker->sweep.tally;

	if (worker->result == WORK_SURVIVORS)
		return describe_survivors(tally, job, why);
	if (work_was_stopped(worker->result))
		return text_printed(why, "cannot %s: %s", what, causes[worker->result]);
	if (worker->error == -ENOMEDIUM)
		return text_printed(why, "cannot %s: the disk is not mounted", what);
	if (tally->cause[0])
		return text_printed(why, "%s", tally->cause);
	if (tally->failures > 0)
		return sweep_describe_failure(tally, why);
	return text_printed(why, "cannot %s: %s", what, strerror(-worker->error));
}

/* A move between cgroups takes milliseconds, so it is worth finding out that none is needed. */
static bool is_in_root_cgroups(void)
{
	char text[4096];
	if (file_read(AT_FDCWD, "/proc/self/cgroup", text, sizeof(text)) < 0)
		return false;

	for (const char *path = text; (path = strstr(path, ":/")); path++)
		if (path[2] != '\n')
			return false;
	return true;
}

static void enter_top_of(const char *hierarchy)
{
	auto_close int fd = open(hierarchy, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	/* In a container the top of cgroup v2 is no true root, and may hold no process. */
	if (fd >= 0 && file_write(fd, "cgroup.procs", "0") == -EBUSY) {
		(void)mkdirat(fd, "tidynode", 0755);
		(void)file_write(fd, "tidynode/cgroup.procs", "0");
	}
}

void worker_leave_cgroups(void)
{
	FILE *mounts = is_in_root_cgroups() ? NULL : setmntent("/proc/self/mounts", "re");
	if (!mounts)
		return;

	for (const struct mntent *mount; (mount = getmntent(mounts));)
		if (strcmp(mount->mnt_type, "cgroup") == 0 ||
		    strcmp(mount->mnt_type, "cgroup2") == 0)
			enter_top_of(mount->mnt_dir);
	(void)endmntent(mounts);
}

pid_t worker_start_in_background(const char *name)
{
	pid_t pid = child_detach(worker_leave_cgroups, deadline_in(DETACH_LIMIT_MS));
	if (pid != 0)
		return pid;

	(void)prctl(PR_SET_NAME, name);
	(void)setpriority(PRIO_PROCESS, 0, LOWEST_CPU_PRIORITY);
	(void)syscall(SYS_ioprio_set, IO_PRIORITY_OF_PROCESS, 0, LOW_IO_PRIORITY);
	log_setup(name, LOG_TO_SYSLOG, LOG_LEVEL_INFO);
	return 0;
}

void worker_restore_priority(void)
{
	(void)setpriority(PRIO_PROCESS, 0, 0);
	(void)syscall(SYS_ioprio_set, IO_PRIORITY_OF_PROCESS, 0, 0);
}
