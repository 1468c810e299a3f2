#include <criterion/criterion.h>

#include "dice.h"
#include "evict/machine.h"

enum {
	SEEDS = 20000,
	INPUTS = 40,
	TIMEOUT_MS = 1000,
};

static const struct input term = { .kind = INPUT_EVICTION,
				   .eviction = { .reason = EVICTION_SIGNAL },
				   .timeout_ms = TIMEOUT_MS };

/* What a run has been told and has done, kept apart from the machine's own state. */
struct history {
	bool evicted;
	bool released;
	bool command_ended;
	int deliveries;
	int64_t deadline_ms;
};

static struct input random_input(struct dice *dice, int64_t now_ms)
{
	static const enum input_kind kinds[] = { INPUT_TICK,	      INPUT_TICK,
						 INPUT_TICK,	      INPUT_EVICTION,
						 INPUT_COMMAND_ENDED, INPUT_SAVE_ENDED,
						 INPUT_MAY_EXIT,      INPUT_RELEASED };
	struct input input = term;

	input.kind = kinds[dice_roll(dice, 8)];
	input.now_ms = now_ms;
	input.timeout_ms = 1 + dice_roll(dice, TIMEOUT_MS);
	input.save = dice_one_in(dice, 2) ? SAVE_CONFIRMED : SAVE_FAILED;
	return input;
}

static void note(struct history *history, const struct input *input)
{
	int64_t deadline_ms = input->now_ms + input->timeout_ms;

	if (input->kind == INPUT_EVICTION &&
	    (!history->evicted || deadline_ms < history->deadline_ms))
		history->deadline_ms = deadline_ms;
	history->evicted |= input->kind == INPUT_EVICTION;
	history->command_ended |= input->kind == INPUT_COMMAND_ENDED;
	history->released = input->kind == INPUT_RELEASED;
}

static void check_exit(const struct machine *machine, const struct history *history,
		       const struct input *input, int seed)
{
	cr_assert_eq(machine_is_evicted(machine), history->evicted, "seed %d", seed);
	if (!history->evicted) {
		cr_assert(history->command_ended && input->kind == INPUT_MAY_EXIT, "seed %d", seed);
		return;
	}
	cr_assert_neq(machine->save, SAVE_NONE, "seed %d", seed);
	cr_assert(input->now_ms >= history->deadline_ms ||
			  (history->released && machine->save < SAVE_UNHANDLED),
		  "seed %d: an early exit", seed);
}

static void play(int seed)
{
	struct dice dice = { seed };
	struct machine machine = { 0 };
	struct history history = { 0 };
	int64_t now_ms = 0;

	for (int i = 0; i < INPUTS; i++) {
		now_ms += dice_roll(&dice, 100);
		struct input input = random_input(&dice, now_ms);
		note(&history, &input);
		enum action action = machine_step(&machine, &input);
		if (action == ACTION_EXIT)
			return check_exit(&machine, &history, &input, seed);

		bool overdue = history.evicted && now_ms >= history.deadline_ms;
		if (overdue && input.kind == INPUT_TICK)
			cr_assert_fail("seed %d: no end at the deadline", seed);
		if (action == ACTION_DELIVER && (!history.evicted || history.deliveries > 0))
			cr_assert_fail("seed %d: a signal too many", seed);
		if (action == ACTION_DELIVER && dice_one_in(&dice, 2)) {
			history.deliveries++;
			(void)machine_step(&machine, &(struct input){ .kind = INPUT_DELIVERED,
								      .now_ms = now_ms });
		}
	}
}

Test(evict_machine, in_any_order_signals_once_and_exits_neither_early_nor_late)
{
	for (int seed = 0; seed < SEEDS; seed++)
		play(seed);
}

Test(evict_machine, tells_a_signal_that_nothing_took_from_a_save_that_hung)
{
	const struct input deadline = { .kind = INPUT_TICK, .now_ms = TIMEOUT_MS };
	struct machine unhandled = { 0 };

	cr_assert_eq(machine_step(&unhandled, &term), ACTION_DELIVER);
	struct machine hung = unhandled;
	(void)machine_step(&hung, &(struct input){ .kind = INPUT_DELIVERED });

	cr_assert_eq(machine_step(&unhandled, &deadline), ACTION_EXIT);
	cr_assert_eq(machine_step(&hung, &deadline), ACTION_EXIT);
	cr_assert_eq(unhandled.save, SAVE_UNHANDLED);
	cr_assert_eq(hung.save, SAVE_TIMED_OUT);
}

Test(evict_machine, holds_an_exit_when_the_last_look_finds_an_eviction)
{
	struct machine machine = { 0 };

	(void)machine_step(&machine,
			   &(struct input){ .kind = INPUT_COMMAND_ENDED, .save = SAVE_FINISHED });

	cr_assert_eq(machine_step(&machine, &term), ACTION_WAIT);
	cr_assert_eq(machine_step(&machine, &(struct input){ .kind = INPUT_MAY_EXIT }),
		     ACTION_WAIT);
	cr_assert_eq(machine_step(&machine, &(struct input){ .kind = INPUT_RELEASED }),
		     ACTION_EXIT);
	cr_assert_eq(machine.save, SAVE_FINISHED);
}
