#include "epilog/age.h"

#include <string.h>

#include "cleanup/files.h"
#include "cleanup/worker.h"
#include "epilog/epilog.h"
#include "state/lock.h"
#include "sys/scope.h"

enum {
	MAX_OWNERS = 4096, /* any more wait for the next round */
	ROUND_MS = 60 * 60 * 1000
};

/* Who has files in the swept folders. It is in shared memory. */
struct owners {
	const struct config *config;
	size_t count;
	uid_t uids[MAX_OWNERS];
};

static void note_owner(const struct sweep_item *item, void *data)
{
	struct owners *owners = data;
	char why[TEXT_MAX];
	size_t index = 0;

	while (index < owners->count && owners->uids[index] != item->uid)
		index++;
	if (index == owners->count && index < MAX_OWNERS &&
	    !rules_uid_is_exempt(owners->config, item->uid, why))
		owners->uids[owners->count++] = item->uid;
}

/* A sweep for a uid that no file can have removes nothing, and reports each file that it spares. */
static void find_owners(struct run *run, struct owners *owners)
{
	const struct uid_set no_one = { .uid = JOB_UID_UNKNOWN };
	struct worker worker;

	if (worker_start(&worker, run)) {
		worker.sweep.mode = SWEEP_DRY_RUN;
		worker.sweep.observer = note_owner;
		worker.sweep.observer_data = owners;
		worker_exit(files_sweep(run, &worker.sweep,
					&(struct file_rule){ FILES_BY_AGE, .uids = &no_one },
					NULL));
	}
	(void)worker_wait(&worker, NULL);
}

/* One user at a time, so that each sweep holds only its own user's lock. */
static void run_round(struct settings *settings)
{
	auto_run struct run run = { 0 };
	auto_close int lock = lock_take("age.round", LOCK_EXCLUSIVE, deadline_in(0));
	if (lock < 0 || run_open(&run, settings, RUN_AGE, deadline_in(ROUND_MS / 2)) < 0)
		return;

	struct owners *owners = shared_alloc(sizeof(*owners));
	if (!owners)
		return;
	owners->config = run.config;
	find_owners(&run, owners);

	run.deadline = deadline_in(ROUND_MS / 2);
	for (size_t i = 0; i < owners->count; i++)
		epilog_age_scope(&run, owners->uids[i]);
	shared_free(owners, sizeof(*owners));

	event_set_scope(&run.event, SCOPE_AGE, RESULT_DONE, "");
	if (event_has_removed(&run.event) || run.event.problem_count > 0)
		run_report(&run);
}

/* Under a lock, so that only one of the Epilogs that end together finds it due. */
static bool flag_if_due(const struct config *config)
{
	if (flag_is_fresh(FLAG_AGED, config->age_interval_ms))
		return false;

	auto_close int lock = lock_take("age.turn", LOCK_EXCLUSIVE, deadline_in(0));
	return lock >= 0 && !flag_is_fresh(FLAG_AGED, config->age_interval_ms) &&
	       flag_set(FLAG_AGED) == 0;
}

void age_start(struct run *run)
{
	if (!run->settings->config_valid)
		return;
	if (!run_has_scope(run, CONFIG_SCOPE_AGE)) {
		event_set_scope(&run->event, SCOPE_AGE, RESULT_UNUSED, "not in scopes");
		return;
	}
	if (!flag_if_due(run->config)) {
		event_set_scope(&run->event, SCOPE_AGE, RESULT_UNUSED, "not due");
		return;
	}

	pid_t pid = worker_start_in_background("tidynode-age");
	if (pid == 0) {
		run_round(run->settings);
		_exit(0);
	}
	if (pid < 0)
		(void)flag_clear(FLAG_AGED);
	event_set_scope(&run->event, SCOPE_AGE, pid < 0 ? RESULT_OWED : RESULT_STARTED,
			pid < 0 ? strerror(-pid) : "");
}
