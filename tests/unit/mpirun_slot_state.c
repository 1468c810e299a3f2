#include "evict/mpirun/slot_state.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <sys/wait.h>

enum {
	TIMEOUT_MS = 10000
};

static struct gang_view gang;
static struct slot_inputs inputs = { .now_ms = 1, .gang = &gang };
static struct slot_state state = { .first_slot = true, .checkpoint_timeout_ms = TIMEOUT_MS };

static enum slot_stage settle(void)
{
	while (slot_state_step(&state, &inputs))
		continue;
	return state.stage;
}

static void start_running(void)
{
	gang.assembled = inputs.ranks_started = true;
	cr_assert_eq(settle(), STAGE_RUNNING);
}

TestSuite(mpirun_slot_state, .init = start_running);

Test(mpirun_slot_state, tells_the_gang_before_the_ranks)
{
	inputs.evicted_here = true;
	cr_assert_eq(settle(), STAGE_NOTIFYING);
	gang.eviction.reason = EVICTION_SIGNAL;
	cr_assert_eq(settle(), STAGE_SAVING);
}

Test(mpirun_slot_state, signals_the_ranks_although_the_folder_has_stalled)
{
	inputs.evicted_here = true;
	settle();
	inputs.now_ms = slot_state_deadline(&state).at_ms;
	cr_assert_eq(settle(), STAGE_SAVING);

	inputs.now_ms = slot_state_deadline(&state).at_ms;
	cr_assert_eq(settle(), STAGE_DONE);
	cr_assert_eq(state.result, CHECKPOINT_TIMED_OUT);
}

Test(mpirun_slot_state, holds_saved_ranks_until_every_slot_has_saved)
{
	gang.eviction.reason = EVICTION_SIGNAL;
	inputs.result_here = CHECKPOINT_CONFIRMED;
	cr_assert_eq(settle(), STAGE_SAVING);
	gang.settled = true;
	cr_assert_eq(settle(), STAGE_DRAINING);
}

Test(mpirun_slot_state, takes_a_failure_that_a_lost_slot_explains_for_an_eviction)
{
	inputs.failed_here = inputs.launcher_ended = true;
	cr_assert_eq(settle(), STAGE_ENDING);
	gang.loss.reason = EVICTION_LOST;
	gang.settled = true;
	settle();
	cr_assert_eq(state.ending, ENDING_SLOT_LOST);
}

Test(mpirun_slot_state, does_not_rerun_a_job_that_failed_before_its_eviction)
{
	inputs.failed_here = true;
	settle();
	inputs.evicted_here = inputs.launcher_ended = gang.settled = true;
	gang.failure.wait_status = W_EXITCODE(3, 0);
	gang.result = CHECKPOINT_FAILED;
	cr_assert_eq(settle(), STAGE_DONE);
	cr_assert_eq(state.ending, ENDING_EXITED);
}

Test(mpirun_slot_state, reruns_a_job_that_failed_over_an_eviction_elsewhere)
{
	inputs.failed_here = inputs.launcher_ended = true;
	settle();
	gang.eviction.reason = EVICTION_SIGNAL;
	gang.settled = true;
	gang.result = CHECKPOINT_FAILED;
	cr_assert_eq(settle(), STAGE_DONE);
	cr_assert_eq(state.ending, ENDING_EVICTED);
}

Test(mpirun_slot_state, does_not_wait_for_an_mpirun_that_ignores_a_failure)
{
	gang.failure.wait_status = W_EXITCODE(3, 0);
	cr_assert_eq(settle(), STAGE_FAILING);
	inputs.now_ms += SLOT_FAILING_MS;
	cr_assert_eq(settle(), STAGE_ENDING);
}

static void happen(unsigned int *seed)
{
	bool *const flags[] = {
		&gang.assembled,       &gang.settled,	     &inputs.failed_here,
		&inputs.ranks_started, &inputs.evicted_here, &inputs.launcher_ended
	};
	size_t choice = (size_t)rand_r(seed) % 12;

	if (choice < 6)
		*flags[choice] = true;
	else if (choice == 6)
		inputs.result_here = CHECKPOINT_CONFIRMED;
	else if (choice == 7)
		gang.eviction.reason = EVICTION_SIGNAL;
	else
		inputs.now_ms += rand_r(seed) % 3000;
	inputs.now_ms = inputs.now_ms < slot_state_deadline(&state).at_ms
				? inputs.now_ms
				: slot_state_deadline(&state).at_ms;
}

Test(mpirun_slot_state, ends_in_time_after_an_eviction_whatever_else_happens)
{
	for (unsigned int round = 0; round < 5000; round++) {
		unsigned int seed = round;

		gang = (struct gang_view){ 0 };
		inputs = (struct slot_inputs){ .now_ms = 1, .gang = &gang };
		state = (struct slot_state){ .first_slot = round % 2,
					     .checkpoint_timeout_ms = TIMEOUT_MS };
		while (settle() != STAGE_DONE)
			happen(&seed);

		if (state.evicted_ms == 0)
			cr_assert_eq(state.ending, ENDING_EXITED, "seed %u", round);
		else if (inputs.now_ms - state.evicted_ms > TIMEOUT_MS + SLOT_OVERHEAD_MS)
			cr_assert_fail("seed %u overstays", round);
	}
}
