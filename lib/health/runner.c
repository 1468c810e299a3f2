#include "health/runner.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#include "health/health.h"
#include "health/stuck.h"
#include "sys/units.h"

#define CRASHED "the probe crashed or was killed"

enum {
	QUEUE_PATIENCE_MS = 20
};

struct run {
	struct probe *probe;
	struct child child; /* its pid is 0 once it is over */
	int64_t allowed_ms;
};

/* Built-in probes, which one child takes in turn for as long as all goes quickly. */
struct queue {
	struct run *runs[CONFIG_MAX_CHECKS];
	size_t count;
	atomic_size_t *taken; /* in shared memory */
};

char *check_cause(char buffer[static CAUSE_MAX], const struct config_check *check)
{
	const char *title = check->head.title;

	(void)text_format(buffer, CAUSE_MAX, HEALTH_CAUSE_PREFIX "%s%s%s", check->head.section,
			  title ? "." : "", title ?: "");
	return buffer;
}

static int run_in_child(void *data)
{
	struct probe *probe = data;

	check_kinds[probe->check->kind]->run(probe);
	return 0;
}

static int run_queue_in_child(void *data)
{
	const struct queue *queue = data;

	for (size_t index; (index = atomic_fetch_add(queue->taken, 1)) < queue->count;)
		(void)run_in_child(queue->runs[index]->probe);
	return 0;
}

/* Start the probe's clock. Returns whether it should run. */
static bool prepare(struct run *run)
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

static void start_alone(struct run *run)
{
	int rc = prepare(run) ? child_start(&run->child, run_in_child, run->probe) : 0;

	if (rc < 0)
		probe_fail(run->probe, "cannot start a probe: %s", strerror(-rc));
}

/*
 * A fork costs ten times what most checks do, so they share a child. If that is not through in a
 * moment, it keeps the probe that it is at, and each of the rest gets a child of its own.
 */
static void start_queue(struct queue *queue)
{
	struct child child = { 0 };
	size_t taken = 0;
	int rc = 0;

	queue->taken = shared_alloc(sizeof(*queue->taken));
	if (queue->taken && child_start(&child, run_queue_in_child, queue) == 0) {
		rc = child_wait(&child, deadline_in(QUEUE_PATIENCE_MS));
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
		start_alone(queue->runs[i]);
}

/* A check that others have left little time has not failed. One that asks for too much has. */
static void judge_silence(const struct run *run)
{
	struct probe *probe = run->probe;

	probe->failure[0] = '\0';
	if (run->allowed_ms >= MIN(probe->check->timeout_ms, probe->config->deadline_ms / 4))
		probe_fail(probe, "expected an answer within %s, found none",
			   DURATION_TEXT(run->allowed_ms));
}

static void await(struct run *run)
{
	struct probe *probe = run->probe;
	pid_t pid = run->child.pid;
	int rc = child_wait(&run->child, probe->deadline);

	if (run->child.pid > 0) {
		if (!deadline_passed(probe->deadline))
			return; /* the probe has put it off */
		probe->timed_out = true;
		if (child_kill(&run->child) == -EBUSY)
			probe->stuck = pid;
	} else if (rc < 0) {
		probe_fail(probe, CRASHED);
	}
	if (probe->timed_out)
		judge_silence(run);
	if (probe->stuck > 0)
		(void)stuck_remember(CHECK_CAUSE(probe->check), probe->stuck);
}

static struct run *next_due(struct run *runs, size_t count)
{
	struct run *next = NULL;

	for (struct run *run = runs; run < runs + count; run++)
		if (run->child.pid > 0 &&
		    (!next || run->probe->deadline.at_ms < next->probe->deadline.at_ms))
			next = run;
	return next;
}

void runner_run(struct probe *probes, size_t count)
{
	struct run runs[CONFIG_MAX_CHECKS] = { 0 };
	struct queue queue = { 0 };

	for (size_t i = 0; i < count; i++) {
		runs[i].probe = &probes[i];
		if (probes[i].check->kind == CONFIG_CHECK_COMMAND)
			start_alone(&runs[i]);
		else if (prepare(&runs[i]))
			queue.runs[queue.count++] = &runs[i];
	}
	if (queue.count > 0)
		start_queue(&queue);
	for (struct run *run; (run = next_due(runs, count));)
		await(run);
}
