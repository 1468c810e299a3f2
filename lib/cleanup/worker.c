#include "cleanup/worker.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "drain/fault.h"
#include "sys/child.h"

enum {
	LOOK_COST_FACTOR = 20, /* looking takes at most a twentieth of the time */
	SECOND_LOOK_MS = 200,  /* for a process that has outlived a whole kill_wait before */
	WIND_UP_MS = 500,
};

struct launch {
	const struct pass *pass;
	const struct worker *worker;
};

static bool observe(const struct sweep_item *item, void *data)
{
	const struct pass *pass = data;
	bool listed = listing_observe(item, &pass->event.findings->listing);

	return (pass->audience.observe && pass->audience.observe(item, pass->audience.data)) ||
	       listed;
}

/* Each folder that is being swept may hold some 300 descriptors. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max) {
		limit.rlim_cur = limit.rlim_max;
		(void)setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int work(void *data)
{
	const struct launch *launch = data;
	struct sweep sweep = {
		.mode = pass_may_destroy(launch->pass) ? SWEEP_ACT : SWEEP_DRY_RUN,
		.tally = &launch->pass->event.findings->tally,
		.observer = observe,
		.observer_data = (void *)launch->pass,
	};

	raise_descriptor_limit();
	return launch->worker->work(&sweep, launch->worker->data);
}

static int supervise(const struct pass *pass, const struct worker *worker, struct child *child)
{
	for (int64_t pause_ms = WORKER_LOOK_INTERVAL_MS;;) {
		int rc = child_wait(child, deadline_earlier(pass->deadline, deadline_in(pause_ms)));
		if (!child->pid)
			return rc;
		if (deadline_passed(pass->deadline))
			return -ETIME;

		int64_t look_began_ms = monotonic_ms();
		if (worker->must_give_way && worker->must_give_way(worker->data))
			return -ECANCELED;
		pause_ms = MAX(WORKER_LOOK_INTERVAL_MS,
			       (monotonic_ms() - look_began_ms) * LOOK_COST_FACTOR);
		if (pass->audience.show_progress)
			pass->audience.show_progress(&pass->event.findings->tally,
						     pass->audience.data);
	}
}

int worker_run(struct pass *pass, const struct worker *worker)
{
	struct sweep_tally *tally = &pass->event.findings->tally;
	struct child child;

	tally->failures = 0;
	tally->mounts_left = 0;
	tally->survivor_count = 0;
	if (deadline_passed(pass->deadline))
		return -ETIME;

	int rc = child_start(&child, work, &(struct launch){ pass, worker });
	if (rc < 0)
		return rc;
	rc = supervise(pass, worker, &child);
	(void)child_kill(&child);
	return rc;
}

static struct process_waits waits_within(const struct pass *pass)
{
	int64_t left_ms = MAX(deadline_left_ms(pass->deadline) - WIND_UP_MS, 0);
	int64_t grace_ms = MIN(pass->config->processes.grace_ms, left_ms);

	return (struct process_waits){
		.grace_ms = grace_ms,
		.kill_wait_ms = MIN(pass->config->processes.kill_wait_ms, left_ms - grace_ms),
	};
}

static void describe_survivors(const struct sweep_tally *tally, const struct job *job,
			       char text[static TEXT_MAX])
{
	const struct sweep_survivor *first = &tally->survivors[0];

	(void)text_format(text, TEXT_MAX, "%s left pid %d (%s) in state %c for %us",
			  job->id ? TEXT("job %" PRIu32, job->id) : JOB_OWNER(job), first->pid,
			  ESCAPED(first->command), first->state, first->waited_s);
	if (tally->survivor_count > 1)
		(void)text_append(text, TEXT_MAX, " and %" PRIu64 " more",
				  tally->survivor_count - 1);
}

int worker_end_processes(struct pass *pass, struct worker *worker, const struct job *job,
			 const char *cause, char why[static TEXT_MAX])
{
	const struct sweep_tally *tally = &pass->event.findings->tally;
	bool known = fault_is_known(cause);

	worker->waits = waits_within(pass);
	/* A wait that the deadline cut to less than half proves too little to drain a node. */
	bool fair = worker->waits.kill_wait_ms >= pass->config->processes.kill_wait_ms / 2;
	if (known)
		worker->waits.kill_wait_ms = MIN(worker->waits.kill_wait_ms, SECOND_LOOK_MS);

	int rc = worker_run(pass, worker);
	if (tally->survivor_count == 0) {
		if (rc == 0 && known)
			pass_clear_fault(pass, cause);
		(void)worker_explain(pass, rc, why);
		return rc;
	}

	describe_survivors(tally, job, why);
	if (known)
		pass->faulted = true; /* and the first text stands, with its full wait */
	else if (fair)
		pass_fault(pass, cause, why);
	return -ETIMEDOUT;
}

bool worker_was_stopped(int rc)
{
	return rc == -ETIME || rc == -ECANCELED || rc == -ECHILD;
}

bool worker_met_tree_in_use(const struct sweep_tally *tally)
{
	int error = tally->failures > 0 ? -tally->first_failure.error : 0;

	return error == ENOTEMPTY || error == EISDIR || error == ENOTDIR || error == ESTALE ||
	       error == EBUSY;
}

char *worker_describe_failure(const struct sweep_tally *tally, char why[static TEXT_MAX])
{
	char name[TEXT_MAX / 2];

	if (tally->first_failure.name[0])
		(void)text_escape(name, sizeof(name), tally->first_failure.name);
	else
		(void)text_format(name, sizeof(name), "%d", tally->first_failure.id);
	return text_printed(why, "cannot remove %s %s: %s",
			    sweep_kind_name(tally->first_failure.kind), name,
			    strerror(-tally->first_failure.error));
}

char *worker_explain(const struct pass *pass, int rc, char why[static TEXT_MAX])
{
	const struct sweep_tally *tally = &pass->event.findings->tally;

	if (rc == -ETIME)
		return text_printed(why, "cut off by the deadline");
	if (rc == -ECANCELED)
		return text_printed(why, "gave way to new work");
	if (rc == -ECHILD)
		return text_printed(why, "its worker died");
	if (tally->failures > 0)
		return worker_describe_failure(tally, why);
	return text_printed(why, "%s", strerror(-rc));
}
