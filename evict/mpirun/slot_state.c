#include "evict/mpirun/slot_state.h"

#include <sys/param.h>

static void enter(struct slot_state *state, enum slot_stage stage, int64_t ends_ms)
{
	state->stage = stage;
	state->stage_ends_ms = ends_ms;
}

static void finish(struct slot_state *state, enum slot_ending ending, enum checkpoint_result result)
{
	enter(state, STAGE_DONE, 0);
	state->ending = ending;
	state->result = result;
}

/*
 * An eviction does not count if it came after a failure, or after the work was done. Only the gang
 * knows which came first: this slot may see MPI fail because of an eviction before it hears of that
 * eviction.
 */
static void finish_with(struct slot_state *state, const struct slot_inputs *inputs,
			enum checkpoint_result result)
{
	bool failed = inputs->gang->failure.wait_status != 0;
	bool interrupted = state->evicted_ms != 0 && !failed && result > CHECKPOINT_FINISHED;

	finish(state, interrupted ? ENDING_EVICTED : ENDING_EXITED, result);
}

static bool all_have_settled(const struct slot_inputs *inputs)
{
	return inputs->gang->settled || inputs->gang->alone;
}

static bool has_passed(int64_t limit_ms, const struct slot_inputs *inputs)
{
	return limit_ms != 0 && inputs->now_ms >= limit_ms;
}

/*
 * When to stop waiting for the checkpoint, or 0 for never. The ranks' own deadlines are meant to
 * come first.
 */
static int64_t checkpoint_ends_ms(const struct slot_state *state)
{
	if (state->evicted_ms == 0 || state->stage == STAGE_DRAINING)
		return 0;
	return state->evicted_ms + state->checkpoint_timeout_ms + SLOT_OVERHEAD_MS -
	       SLOT_DRAINING_MS;
}

static bool is_evicted(const struct slot_inputs *inputs)
{
	return inputs->evicted_here || inputs->gang->eviction.reason != EVICTION_NONE;
}

static void step_gathering(struct slot_state *state, const struct slot_inputs *inputs)
{
	if (is_evicted(inputs))
		finish(state, ENDING_EVICTED_EARLY, CHECKPOINT_NONE);
	else if (inputs->gang->alone)
		finish(state, ENDING_NOT_STARTED, CHECKPOINT_NONE);
	else if (inputs->gang->assembled)
		enter(state, STAGE_RUNNING, 0);
}

static void step_running(struct slot_state *state, const struct slot_inputs *inputs)
{
	state->failed = inputs->failed_here || inputs->gang->failure.wait_status != 0;

	if (state->failed && state->first_slot)
		enter(state, STAGE_FAILING, inputs->now_ms + SLOT_FAILING_MS);
	else if (state->failed || inputs->launcher_ended || inputs->stop == STOP_MPIRUN_ENDED)
		enter(state, STAGE_ENDING, 0);
	else if (is_evicted(inputs))
		enter(state, STAGE_NOTIFYING, inputs->now_ms + SLOT_NOTIFYING_MS);
}

static void step_saving(struct slot_state *state, const struct slot_inputs *inputs)
{
	if (!inputs->ranks_started) {
		finish(state, ENDING_EVICTED_EARLY, CHECKPOINT_NONE);
	} else if (inputs->result_here != CHECKPOINT_NONE && all_have_settled(inputs)) {
		state->result = MAX(inputs->result_here, inputs->gang->result);
		enter(state, STAGE_DRAINING, inputs->now_ms + SLOT_DRAINING_MS);
	}
}

static void step_stage(struct slot_state *state, const struct slot_inputs *inputs)
{
	bool overdue = has_passed(state->stage_ends_ms, inputs);

	switch (state->stage) {
	case STAGE_GATHERING:
		step_gathering(state, inputs);
		break;
	case STAGE_RUNNING:
		step_running(state, inputs);
		break;
	case STAGE_NOTIFYING:
		if (overdue || inputs->gang->eviction.reason != EVICTION_NONE)
			enter(state, STAGE_SAVING, 0);
		break;
	case STAGE_SAVING:
		step_saving(state, inputs);
		break;
	case STAGE_DRAINING:
		if (overdue || inputs->launcher_ended)
			finish_with(state, inputs, state->result);
		break;
	case STAGE_FAILING:
		if (overdue || inputs->launcher_ended)
			enter(state, STAGE_ENDING, 0);
		break;
	case STAGE_ENDING:
		if (all_have_settled(inputs))
			finish_with(state, inputs, inputs->gang->result);
		break;
	case STAGE_DONE:
		break;
	}
}

const struct eviction *slot_find_loss(const struct gang_view *gang)
{
	/* A loss arrives sooner as the cause of an eviction than through the leader's file. */
	if (gang->eviction.reason == EVICTION_LOST || gang->eviction.reason == EVICTION_ABSENT)
		return &gang->eviction;
	return gang->loss.reason != EVICTION_NONE ? &gang->loss : NULL;
}

bool slot_state_step(struct slot_state *state, const struct slot_inputs *inputs)
{
	enum slot_stage before = state->stage;
	const struct eviction *loss = slot_find_loss(inputs->gang);

	if (before == STAGE_DONE)
		return false;
	if (is_evicted(inputs) && state->evicted_ms == 0)
		state->evicted_ms = inputs->now_ms;

	/* A loss counts before a failure, because MPI notices a dead host first, and fails. */
	if (loss && loss->reason == EVICTION_ABSENT)
		finish(state, ENDING_NOT_STARTED, CHECKPOINT_NONE);
	else if (loss)
		finish(state, ENDING_SLOT_LOST, CHECKPOINT_FAILED);
	else if (inputs->stop == STOP_EVICTED_EARLY)
		finish(state, ENDING_EVICTED_EARLY, CHECKPOINT_NONE);
	else if (has_passed(checkpoint_ends_ms(state), inputs))
		finish(state, ENDING_EVICTED, CHECKPOINT_TIMED_OUT);
	else
		step_stage(state, inputs);
	return state->stage != before;
}

struct deadline slot_state_deadline(const struct slot_state *state)
{
	return deadline_earlier((struct deadline){ state->stage_ends_ms ?: INT64_MAX },
				(struct deadline){ checkpoint_ends_ms(state) ?: INT64_MAX });
}
