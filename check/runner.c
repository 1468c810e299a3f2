#include "check/runner.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#include "state/state.h"
#include "sys/proc.h"
#include "sys/scope.h"
#include "sys/units.h"

#define CRASHED "the probe crashed or was killed"
#define STUCK_FOLDER STATE_RUNTIME "/probes"

enum {
	QUEUE_WAIT_MS = 20,
	STUCK_VERSION = 1,
};

/* Probes that one child runs in turn, for as long as they are quick. */
struct probe_queue {
	struct probe_run *runs[CONFIG_MAX_CHECKS];
	size_t count;
	atomic_size_t *taken; /* how many the child has started; in shared memory */
};

/* When the live process PID started, or -errno. This tells it from a later one with its pid. */
static int64_t started_ms(pid_t pid)
{
	struct proc_status status;
	struct proc_stat stat;

	auto_close int proc_fd = proc_open_status(pid, &status);
	if (proc_fd < 0 || proc_is_dead(&status) || proc_stat_read(proc_fd, &stat) < 0)
		return -ESRCH;
	return stat.started_ms;
}

void runner_remember_stuck(const struct probe *probe, pid_t pid)
{
	struct record record;

	record_start(&record, "probe", STUCK_VERSION);
	record_put_number(&record, "pid", pid);
	record_put_number(&record, "started_ms", started_ms(pid));
	(void)state_store(STUCK_FOLDER, STATE_FILE_NAME(CHECK_CAUSE(probe->check)), &record,
			  FILE_CACHED);
}

/* The stuck process of the check CAUSE, or 0 if there is none or it has ended since. */
static pid_t stuck_find(const char *cause)
{
	const char *name = STATE_FILE_NAME(cause);
	struct record record;
	int64_t pid = 0;
	int64_t at_ms = 0;

	if (state_load(STUCK_FOLDER, name, "probe", STUCK_VERSION, &record) < 0)
		return 0;
	if (record_get_number(&record, "pid", 1, INT_MAX, &pid) == 0 &&
	    record_get_number(&record, "started_ms", 0, INT64_MAX, &at_ms) == 0 &&
	    started_ms((pid_t)pid) == at_ms)
		return (pid_t)pid;
	(void)state_remove(STUCK_FOLDER, name);
	return 0;
}

static int run_in_child(void *data)
{
	struct probe *probe = data;

	check_kind_of(probe->check->head.section)->run(probe);
	return 0;
}

static int run_queue_in_child(void *data)
{
	const struct probe_queue *queue = data;

	for (size_t index; (index = atomic_fetch_add(queue->taken, 1)) < queue->count;)
		(void)run_in_child(queue->runs[index]->probe);
	return 0;
}

/* Start the probe's clock. Returns whether it should run. */
static bool prepare(struct probe_run *run)
{
	struct probe *probe = run->probe;
	pid_t stuck = stuck_find(CHECK_CAUSE(probe->check));
	if (stuck > 0) {
		probe_fail(probe, "expected an answer, found an earlier probe (pid %d) still stuck",
			   stuck);
		return false;
	}

	run->allowed_ms = MIN(probe->check->timeout_ms, deadline_left_ms(probe->limit));
	probe->deadline = deadline_in(run->allowed_ms);
	probe->timed_out = run->allowed_ms == 0;
	return !probe->timed_out;
}

void runner_start(struct probe_run *run)
{
	int rc = prepare(run) ? child_start(&run->child, run_in_child, run->probe) : 0;

	if (rc < 0)
		probe_fail(run->probe, "cannot start a probe: %s", strerror(-rc));
}

/*
 * A fork costs ten times what most checks do, so they share a child. If it has not finished within
 * QUEUE_WAIT_MS, it goes on with its current probe only, and each of the rest gets its own child.
 */
static void start_queue(struct probe_queue *queue)
{
	struct child child = { 0 };
	size_t taken = 0;
	int rc = 0;

	queue->taken = shared_alloc(sizeof(*queue->taken));
	if (queue->taken && child_start(&child, run_queue_in_child, queue) == 0) {
		rc = child_wait(&child, deadline_in(QUEUE_WAIT_MS));
		taken = atomic_exchange(queue->taken, queue->count);
		taken = MIN(taken, queue->count);
	}
	shared_free(queue->taken, sizeof(*queue->taken));

	if (taken == 0)
		(void)child_kill(&child);
	else if (child.pid > 0)
		queue->runs[taken - 1]->child = child;
	else if (rc < 0)
		probe_fail(queue->runs[taken - 1]->probe, CRASHED);
	for (size_t i = taken; i < queue->count; i++)
		runner_start(queue->runs[i]);
}

/*
 * A timeout is a failure if the check had all of its timeout, or a quarter of the configured
 * deadline. With less, other work had used up the time, and nothing is known about the check.
 */
static void fail_if_given_enough_time(const struct probe_run *run)
{
	struct probe *probe = run->probe;

	probe->failure[0] = '\0';
	if (run->allowed_ms >= MIN(probe->check->timeout_ms, probe->config->deadline_ms / 4))
		probe_fail(probe, "expected an answer within %s, found none",
			   DURATION_TEXT(run->allowed_ms));
}

void runner_await(struct probe_run *run, struct deadline until)
{
	struct probe *probe = run->probe;
	pid_t pid = run->child.pid;
	int rc = child_wait(&run->child, deadline_earlier(probe->deadline, until));

	if (run->child.pid > 0) {
		if (!deadline_passed(probe->deadline))
			return; /* UNTIL has come, or the probe has extended its deadline */
		probe->timed_out = true;
		if (child_kill(&run->child) == -EBUSY)
			probe->stuck = pid;
	} else if (rc < 0) {
		probe_fail(probe, CRASHED);
	}
	if (probe->timed_out)
		fail_if_given_enough_time(run);
	if (probe->stuck > 0)
		runner_remember_stuck(probe, probe->stuck);
}

static struct probe_run *next_due(struct probe_run *runs, size_t count)
{
	struct probe_run *next = NULL;

	for (struct probe_run *run = runs; run < runs + count; run++)
		if (run->child.pid > 0 &&
		    (!next || run->probe->deadline.at_ms < next->probe->deadline.at_ms))
			next = run;
	return next;
}

void runner_run(struct probe *probes, size_t count)
{
	struct probe_run runs[CONFIG_MAX_CHECKS] = { 0 };
	struct probe_queue queue = { 0 };

	for (size_t i = 0; i < count; i++) {
		runs[i].probe = &probes[i];
		if (check_kind_of(probes[i].check->head.section)->needs_own_child)
			runner_start(&runs[i]);
		else if (prepare(&runs[i]))
			queue.runs[queue.count++] = &runs[i];
	}
	if (queue.count > 0)
		start_queue(&queue);
	for (struct probe_run *run; (run = next_due(runs, count));)
		runner_await(run, DEADLINE_NEVER);
}
