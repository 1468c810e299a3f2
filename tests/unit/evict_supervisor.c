#include <criterion/criterion.h>

#include "dice.h"
#include "evict/supervisor.h"

enum {
	SEEDS = 20000,
	INPUTS = 40,
	TIMEOUT_MS = 1000,
};

static const struct supervisor_input term = { .kind = INPUT_EVICTION,
					      .eviction = { .reason = EVICTION_SIGNAL },
					      .timeout_ms = TIMEOUT_MS };

/* What a run has been told and has done, kept apart from the state machine's own record. */
struct history {
	bool evicted;
	bool released;
	bool command_ended;
	int requests;
	int64_t deadline_ms;
};

static struct supervisor_input random_input(struct dice *dice, int64_t now_ms)
{
	static const enum supervisor_input_kind kinds[] = {
		INPUT_TICK,	INPUT_TICK,	     INPUT_TICK,
		INPUT_EVICTION, INPUT_COMMAND_ENDED, INPUT_CHECKPOINT_ENDED,
		INPUT_MAY_EXIT, INPUT_RELEASED
	};
	struct supervisor_input input = term;

	input.kind = kinds[dice_roll(dice, 8)];
	input.now_ms = now_ms;
	input.timeout_ms = 1 + dice_roll(dice, TIMEOUT_MS);
	input.result = dice_one_in(dice, 2) ? CHECKPOINT_CONFIRMED : CHECKPOINT_FAILED;
	return input;
}

static void remember(struct history *history, const struct supervisor_input *input)
{
	int64_t deadline_ms = input->now_ms + input->timeout_ms;

	if (input->kind == INPUT_EVICTION &&
	    (!history->evicted || deadline_ms < history->deadline_ms))
		history->deadline_ms = deadline_ms;
	history->evicted |= input->kind == INPUT_EVICTION;
	history->command_ended |= input->kind == INPUT_COMMAND_ENDED;
	history->released = input->kind == INPUT_RELEASED;
}

static void check_exit(const struct supervisor_state *state, const struct history *history,
		       const struct supervisor_input *input, int seed)
{
	cr_assert_eq(supervisor_is_evicted(state), history->evicted, "seed %d", seed);
	if (!history->evicted) {
		cr_assert(history->command_ended && input->kind == INPUT_MAY_EXIT, "seed %d", seed);
		return;
	}
	cr_assert_neq(state->result, CHECKPOINT_NONE, "seed %d", seed);
	cr_assert(input->now_ms >= history->deadline_ms ||
			  (history->released && state->result < CHECKPOINT_UNHANDLED),
		  "seed %d: an early exit", seed);
}

static void play(int seed)
{
	struct dice dice = { seed };
	struct supervisor_state state = { 0 };
	struct history history = { 0 };
	int64_t now_ms = 0;

	for (int i = 0; i < INPUTS; i++) {
		now_ms += dice_roll(&dice, 100);
		struct supervisor_input input = random_input(&dice, now_ms);
		remember(&history, &input);
		enum supervisor_phase phase = supervisor_step(&state, &input);
		if (phase == PHASE_DONE)
			return check_exit(&state, &history, &input, seed);

		bool overdue = history.evicted && now_ms >= history.deadline_ms;
		if (overdue && input.kind == INPUT_TICK)
			cr_assert_fail("seed %d: no end at the deadline", seed);
		if (phase == PHASE_REQUESTING && (!history.evicted || history.requests > 0))
			cr_assert_fail("seed %d: a signal too many", seed);
		if (phase == PHASE_REQUESTING && dice_one_in(&dice, 2)) {
			history.requests++;
			(void)supervisor_step(&state,
					      &(struct supervisor_input){ .kind = INPUT_REQUESTED,
									  .now_ms = now_ms });
		}
	}
}

Test(evict_supervisor, in_any_order_signals_once_and_exits_neither_early_nor_late)
{
	for (int seed = 0; seed < SEEDS; seed++)
		play(seed);
}

Test(evict_supervisor, tells_a_signal_that_nothing_took_from_a_save_that_hung)
{
	const struct supervisor_input deadline = { .kind = INPUT_TICK, .now_ms = TIMEOUT_MS };
	struct supervisor_state unhandled = { 0 };

	cr_assert_eq(supervisor_step(&unhandled, &term), PHASE_REQUESTING);
	struct supervisor_state hung = unhandled;
	(void)supervisor_step(&hung, &(struct supervisor_input){ .kind = INPUT_REQUESTED });

	cr_assert_eq(supervisor_step(&unhandled, &deadline), PHASE_DONE);
	cr_assert_eq(supervisor_step(&hung, &deadline), PHASE_DONE);
	cr_assert_eq(unhandled.result, CHECKPOINT_UNHANDLED);
	cr_assert_eq(hung.result, CHECKPOINT_TIMED_OUT);
}

Test(evict_supervisor, holds_an_exit_when_the_last_check_finds_an_eviction)
{
	struct supervisor_state state = { 0 };

	(void)supervisor_step(&state, &(struct supervisor_input){ .kind = INPUT_COMMAND_ENDED,
								  .result = CHECKPOINT_FINISHED });

	cr_assert_eq(supervisor_step(&state, &term), PHASE_HOLDING);
	cr_assert_eq(supervisor_step(&state, &(struct supervisor_input){ .kind = INPUT_MAY_EXIT }),
		     PHASE_HOLDING);
	cr_assert_eq(supervisor_step(&state, &(struct supervisor_input){ .kind = INPUT_RELEASED }),
		     PHASE_DONE);
	cr_assert_eq(state.result, CHECKPOINT_FINISHED);
}
