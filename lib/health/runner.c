#include "health/runner.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "health/health.h"
#include "health/stuck.h"
#include "sys/units.h"

struct run {
	struct probe *probe;
	struct child child; /* its pid is 0 once it is over */
	int64_t allowed_ms;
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

static void start(struct run *run)
{
	struct probe *probe = run->probe;
	pid_t stuck = stuck_find(CHECK_CAUSE(probe->check));
	if (stuck > 0) {
		probe_fail(probe, "expected an answer, found an earlier probe (pid %d) still stuck",
			   stuck);
		return;
	}

	run->allowed_ms = MIN(probe->check->timeout_ms, deadline_left_ms(probe->limit));
	probe->deadline = deadline_in(run->allowed_ms);
	probe->timed_out = run->allowed_ms == 0;

	int rc = probe->timed_out ? 0 : child_start(&run->child, run_in_child, probe);
	if (rc < 0)
		probe_fail(probe, "cannot start a probe: %s", strerror(-rc));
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
		probe_fail(probe, "the probe crashed or was killed");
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

	for (size_t i = 0; i < count; i++) {
		runs[i].probe = &probes[i];
		start(&runs[i]);
	}
	for (struct run *run; (run = next_due(runs, count));)
		await(run);
}
