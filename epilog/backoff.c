#include "epilog/backoff.h"

#include <errno.h>
#include <sys/param.h>

#include "drain/fault.h"
#include "sys/proc.h"
#include "sys/scope.h"

#define TRIES STATE_RUNTIME "/tries"
#define KIND "tidynode-tries"

enum {
	VERSION = 1,
	FAILURES_WITHOUT_PAUSE = 2,
	LEAST_PAUSE_MS = 60 * 1000,
	LEAST_PAUSE_OF_CHECK_MS = 10 * 60 * 1000,
	MOST_PAUSE_MS = 60 * 60 * 1000,
};

/* Times are those of proc_uptime_ms(). */
struct tries {
	int64_t failures;
	int64_t first_ms;
	int64_t last_ms;
};

static struct tries load_tries(const struct owed *owed)
{
	int64_t generation = owed->job.generation;
	struct record record;
	struct tries tries;

	if (state_load(TRIES, OWED_NAME(owed), KIND, VERSION, &record) < 0 ||
	    record_get_number(&record, "generation", generation, generation, &generation) < 0 ||
	    record_get_number(&record, "failures", 1, INT32_MAX, &tries.failures) < 0 ||
	    record_get_number(&record, "last_ms", 0, proc_uptime_ms(), &tries.last_ms) < 0 ||
	    record_get_number(&record, "first_ms", INT64_MIN / 2, tries.last_ms, &tries.first_ms) <
		    0)
		return (struct tries){ 0 };
	return tries;
}

int64_t backoff_pause_ms(int64_t failures, int64_t span_ms)
{
	if (failures <= FAILURES_WITHOUT_PAUSE)
		return 0;
	return MIN(MAX(span_ms / 2, LEAST_PAUSE_MS), MOST_PAUSE_MS);
}

static bool node_may_have_fault(void)
{
	auto_faults struct faults faults = { 0 };

	return faults_load(&faults) < 0 || faults.count > 0;
}

bool backoff_holds(const struct run *run, const struct owed *owed)
{
	struct tries tries = load_tries(owed);
	int64_t pause_ms = backoff_pause_ms(tries.failures, tries.last_ms - tries.first_ms);

	if (proc_uptime_ms() >= tries.last_ms + pause_ms)
		return false;
	/* No job waits for a check, and a drain must end with the first one after its cause. */
	return run_is_hook(run) || (pause_ms >= LEAST_PAUSE_OF_CHECK_MS && !node_may_have_fault());
}

void backoff_note_failure(const struct owed *owed)
{
	struct tries tries = load_tries(owed);
	int64_t now_ms = proc_uptime_ms();
	struct record record;

	record_start(&record, KIND, VERSION);
	record_put_number(&record, "generation", owed->job.generation);
	record_put_number(&record, "failures", tries.failures + 1);
	record_put_number(&record, "first_ms", tries.failures > 0 ? tries.first_ms : now_ms);
	record_put_number(&record, "last_ms", now_ms);
	(void)state_store(TRIES, OWED_NAME(owed), &record, FILE_CACHED);
}

void backoff_forget(const struct owed *owed)
{
	(void)state_remove(TRIES, OWED_NAME(owed));
}

void backoff_drop_stale(void)
{
	auto_strings struct strings names = { 0 };
	struct owed owed;

	(void)state_list(TRIES, &names);
	for (size_t i = 0; i < names.count; i++)
		if (owed_read(names.items[i], &owed) == -ENOENT)
			(void)state_remove(TRIES, names.items[i]);
}
