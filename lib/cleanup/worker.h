/*
 * Every sweep runs in a worker. Its parent holds the locks and kills it before letting go of them,
 * so a worker that wakes from a dead mount removes nothing more.
 */
#pragma once

#include "cleanup/pass.h"
#include "sweep/process.h"

enum {
	WORKER_LOOK_INTERVAL_MS = 20 /* the least time between two calls of must_give_way */
};

struct worker {
	int (*work)(struct sweep *sweep, void *data);
	bool (*must_give_way)(void *data); /* or NULL; the parent asks as the work goes on */
	void *data;
	struct process_waits waits; /* set by worker_end_processes(), for its work */
};

/*
 * Returns the work's result, -ETIME if the deadline cut it off, -ECANCELED if it gave way or
 * -ECHILD if it crashed. Afterwards the tally's failures, mounts and survivors are this worker's
 * alone.
 */
int worker_run(struct pass *pass, const struct worker *worker);

/*
 * Run a worker that ends the processes that JOB left, and keep the fault CAUSE up to date with
 * those that outlive SIGKILL. On failure WHY says what is left to do.
 */
int worker_end_processes(struct pass *pass, struct worker *worker, const struct job *job,
			 const char *cause, char why[static TEXT_MAX]);

/* Whether the result RC says that the work was stopped, not that it failed. */
bool worker_was_stopped(int rc);

/* Whether the first failure in TALLY is one that any user can cause, by using a tree as it goes. */
bool worker_met_tree_in_use(const struct sweep_tally *tally);

/* Put the last worker's result RC into words. Returns WHY. */
char *worker_explain(const struct pass *pass, int rc, char why[static TEXT_MAX]);

/* The same for the first failure in TALLY. */
char *worker_describe_failure(const struct sweep_tally *tally, char why[static TEXT_MAX]);
