#include "epilog/reaper.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "cleanup/tree.h"
#include "cleanup/worker.h"
#include "state/lock.h"
#include "state/trash.h"
#include "sys/scope.h"

#define REAPER_LOCK "reaper"
#define CAUSE_PREFIX "trash."

/* A trash that takes longer is on a dead mount, or is left to the next round. */
enum {
	TRASH_LIMIT_MS = 60 * 60 * 1000,
	MAX_FAILURES = 64
};

struct failure {
	uint32_t job_id;
	char text[TEXT_MAX];
};

/* One look at every trash. It is in shared memory. */
struct round {
	struct run *run;
	bool incomplete;
	size_t failure_count;
	struct failure failures[MAX_FAILURES];
};

static void note_entry(struct round *round, uint32_t job_id, const struct sweep_tally *entry)
{
	struct sweep_tally *total = &round->run->event.findings->tally;

	for (enum sweep_kind kind = 0; kind < SWEEP_KINDS; kind++)
		total->removed[kind] += entry->removed[kind];
	total->bytes += entry->bytes;
	if (entry->failures == 0 || sweep_met_tree_in_use(entry))
		return;
	if (round->failure_count == MAX_FAILURES) {
		round->incomplete = true;
		return;
	}

	struct failure *failure = &round->failures[round->failure_count];
	failure->job_id = job_id;
	(void)text_printed(failure->text, "job %" PRIu32 ": %s", job_id,
			   sweep_describe_failure(entry, (char[TEXT_MAX]){ 0 }));
	round->failure_count++;
}

/* Try each entry once, with a tally of its own, so that a failure can name its job. */
static int remove_entries(struct round *round, enum sweep_mode mode, const char *path)
{
	auto_safe_dir struct safe_dir trash = SAFE_DIR_NONE;
	auto_strings struct strings names = { 0 };
	int rc = trash_list(path, &trash, &names);

	for (size_t i = 0; i < names.count; i++) {
		struct sweep_tally tally = { 0 };
		struct sweep sweep = { .mode = mode, .tally = &tally };

		(void)tree_sweep(&sweep, &trash, names.items[i],
				 &(struct file_rule){ .kind = FILES_ALL });
		note_entry(round, (uint32_t)strtoul(names.items[i], NULL, 10), &tally);
	}
	return rc;
}

static void empty_trash(struct round *round, const char *path)
{
	struct worker worker;
	char why[TEXT_MAX];

	round->run->deadline = deadline_in(TRASH_LIMIT_MS);
	if (worker_start(&worker, round->run))
		worker_exit(remove_entries(round, worker.sweep.mode, path));
	if (worker_wait(&worker, NULL) == WORK_DONE)
		return;

	round->incomplete = true;
	event_add_problem(&round->run->event, "%s",
			  worker_explain(&worker, TEXT("empty %s", ESCAPED(path)), NULL, why));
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
		run_set_fault(round->run,
			      TEXT(CAUSE_PREFIX "%" PRIu32, round->failures[index].job_id),
			      round->failures[index].text);

	(void)faults_load(&faults);
	for (size_t index = 0; index < faults.count && !round->incomplete; index++) {
		const char *job_id = text_after(faults.items[index].cause, CAUSE_PREFIX);
		if (job_id && !failed_again(round, job_id))
			run_clear_fault(round->run, faults.items[index].cause);
	}
}

static void run_round(struct settings *settings)
{
	auto_run struct run run = { 0 };
	auto_strings struct strings trashes = { 0 };
	if (run_open(&run, settings, RUN_REAPER, DEADLINE_NEVER) < 0)
		return;

	struct round *round = shared_alloc(sizeof(*round));
	if (!round)
		return;
	round->run = &run;
	round->incomplete = trash_list_remembered(&trashes) < 0;
	for (size_t i = 0; i < trashes.count; i++)
		empty_trash(round, trashes.items[i]);
	update_faults(round);
	shared_free(round, sizeof(*round));

	run_drain_if_new_fault(&run);
	if (run.new_fault || event_has_removed(&run.event) ||
	    (run.event.problem_count > 0 && !run.faulted))
		run_report(&run);
}

/*
 * A reaper that finds the lock taken just ends. Nothing is lost by that: its caller set the flag
 * first, and the holder looks at the flag again after letting go.
 */
static void reap(struct settings *settings)
{
	while (flag_is_set(FLAG_TRASH)) {
		auto_close int lock = lock_take(REAPER_LOCK, LOCK_EXCLUSIVE, deadline_in(0));
		if (lock < 0 || flag_set(FLAG_REAPING) < 0 || flag_clear(FLAG_TRASH) < 0)
			return;
		run_round(settings);
		(void)flag_clear(FLAG_REAPING);
	}
}

void reaper_wake(struct run *run)
{
	if (!run_may_destroy(run) || (!flag_is_set(FLAG_TRASH) && !flag_is_set(FLAG_REAPING)) ||
	    lock_is_held(REAPER_LOCK))
		return;

	int rc = flag_set(FLAG_TRASH);
	if (rc == 0 && (rc = worker_start_in_background("tidynode-reaper")) == 0) {
		reap(run->settings);
		_exit(0);
	}
	if (rc < 0)
		event_add_problem(&run->event, "cannot start the reaper: %s", strerror(-rc));
}

void reaper_retry(struct run *run)
{
	auto_strings struct strings trashes = { 0 };

	(void)trash_list_remembered(&trashes);
	if (run_may_destroy(run) && trashes.count > 0)
		(void)flag_set(FLAG_TRASH);
	reaper_wake(run);
}

bool reaper_is_busy(void)
{
	return flag_is_set(FLAG_TRASH) || lock_is_held(REAPER_LOCK);
}
