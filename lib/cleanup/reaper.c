#include "cleanup/reaper.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "cleanup/background.h"
#include "cleanup/worker.h"
#include "drain/fault.h"
#include "ledger/lock.h"
#include "ledger/mark.h"
#include "ledger/register.h"
#include "sweep/trash.h"
#include "sys/child.h"
#include "sys/scope.h"

#define REAPER_LOCK "reaper"
#define CAUSE_PREFIX "trash."

/* A trash that takes longer is on a dead mount, or is left to the next round. */
enum {
	TRASH_PATIENCE_MS = 60 * 60 * 1000,
	MAX_FAILURES = 64
};

struct failure {
	uint32_t job_id;
	char text[TEXT_MAX];
};

/* One look at every trash. It is in shared memory. */
struct round {
	struct pass *pass;
	const char *trash;
	bool incomplete;
	size_t failure_count;
	struct failure failures[MAX_FAILURES];
};

int reaper_take(struct sweep *sweep, const struct job_folder *folder)
{
	char trash[PATH_MAX] = "";

	int rc = job_folder_discard(sweep, folder, trash);
	if (!trash[0] || sweep->mode == SWEEP_DRY_RUN || trash_count(trash) == 0)
		return rc;

	/* Where that cannot be noted, the job's debt stays, and with it the way to this trash. */
	if (register_add_trash(trash) < 0 || mark_set(MARK_TRASH) < 0)
		return rc < 0 ? rc : -EBUSY;
	return rc;
}

static void note_entry(uint32_t job_id, const struct sweep_tally *entry, void *data)
{
	struct round *round = data;
	struct sweep_tally *total = &round->pass->event.findings->tally;

	for (enum sweep_kind kind = 0; kind < SWEEP_KINDS; kind++)
		total->removed[kind] += entry->removed[kind];
	total->bytes += entry->bytes;
	if (entry->failures == 0 || worker_met_tree_in_use(entry))
		return;
	if (round->failure_count == MAX_FAILURES) {
		round->incomplete = true;
		return;
	}

	struct failure *failure = &round->failures[round->failure_count];
	failure->job_id = job_id;
	(void)text_printed(failure->text, "job %" PRIu32 ": %s", job_id,
			   worker_describe_failure(entry, (char[TEXT_MAX]){ 0 }));
	round->failure_count++;
}

static int empty_trash(struct sweep *sweep, void *data)
{
	const struct round *round = data;

	(void)sweep;
	return trash_empty(round->trash, note_entry, data);
}

static int visit_trash(const char *path, void *data)
{
	struct round *round = data;
	char why[TEXT_MAX];

	round->trash = path;
	round->pass->deadline = deadline_in(TRASH_PATIENCE_MS);
	int rc = worker_run(round->pass, &(struct worker){ .work = empty_trash, .data = round });
	if (rc < 0 && rc != -ENOENT) {
		round->incomplete = true;
		event_add_problem(&round->pass->event, "cannot empty %s: %s", ESCAPED(path),
				  worker_explain(round->pass, rc, why));
	}
	return 0;
}

static bool failed_again(const struct round *round, const char *job_id)
{
	for (size_t index = 0; index < round->failure_count; index++)
		if (strcmp(TEXT("%" PRIu32, round->failures[index].job_id), job_id) == 0)
			return true;
	return false;
}

/* Whether we removed the entry or an administrator did, a whole round without it shows it gone. */
static void update_faults(const struct round *round)
{
	auto_faults struct faults faults = { 0 };

	for (size_t index = 0; index < round->failure_count; index++)
		pass_fault(round->pass,
			   TEXT(CAUSE_PREFIX "%" PRIu32, round->failures[index].job_id),
			   round->failures[index].text);

	(void)faults_load(&faults);
	for (size_t index = 0; index < faults.count && !round->incomplete; index++) {
		const char *job_id = text_after(faults.items[index].cause, CAUSE_PREFIX);
		if (job_id && !failed_again(round, job_id))
			pass_clear_fault(round->pass, faults.items[index].cause);
	}
}

static void run_round(struct site *site)
{
	auto_pass struct pass pass = { 0 };
	if (pass_open(&pass, site, "reaper", DEADLINE_NEVER) < 0)
		return;

	struct round *round = shared_alloc(sizeof(*round));
	if (!round)
		return;
	round->pass = &pass;
	if (register_each_trash(visit_trash, round) < 0)
		round->incomplete = true;
	update_faults(round);
	shared_free(round, sizeof(*round));

	pass_drain_if_new_fault(&pass);
	if (pass.new_fault || event_has_removed(&pass.event) ||
	    (pass.event.problem_count > 0 && !pass.faulted))
		pass_report(&pass);
}

/*
 * A reaper that finds the lock taken just ends. Nothing is lost by that: its caller set the mark
 * first, and the holder looks at the mark again after letting go.
 */
static void reap(struct site *site)
{
	while (mark_is_set(MARK_TRASH)) {
		auto_close int lock = lock_take(REAPER_LOCK, LOCK_EXCLUSIVE, deadline_in(0));
		if (lock < 0 || mark_set(MARK_REAPING) < 0 || mark_clear(MARK_TRASH) < 0)
			return;
		run_round(site);
		(void)mark_clear(MARK_REAPING);
	}
}

void reaper_wake(struct pass *pass)
{
	if (!pass_may_destroy(pass) || (!mark_is_set(MARK_TRASH) && !mark_is_set(MARK_REAPING)) ||
	    lock_is_held(REAPER_LOCK))
		return;

	int rc = mark_set(MARK_TRASH);
	if (rc == 0)
		rc = background_start(pass, "tidynode-reaper", reap);
	if (rc < 0)
		event_add_problem(&pass->event, "cannot start the reaper: %s", strerror(-rc));
}

static int stop_at_first(const char *path, void *data)
{
	(void)path;
	(void)data;
	return 1;
}

void reaper_retry(struct pass *pass)
{
	if (pass_may_destroy(pass) && register_each_trash(stop_at_first, NULL) > 0)
		(void)mark_set(MARK_TRASH);
	reaper_wake(pass);
}

bool reaper_is_busy(void)
{
	return mark_is_set(MARK_TRASH) || lock_is_held(REAPER_LOCK);
}
