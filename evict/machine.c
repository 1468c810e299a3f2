#include "evict/machine.h"

#include <sys/param.h>
#include <sys/wait.h>

bool machine_is_evicted(const struct machine *machine)
{
	return machine->eviction.reason != EVICTION_NONE;
}

static void hold(struct machine *machine, enum save_result save)
{
	machine->phase = PHASE_HOLDING;
	machine->save = save;
}

/* A repeat is not a second eviction, but it may say that less time is left. */
static void evict(struct machine *machine, const struct input *input)
{
	int64_t deadline_ms = input->now_ms + MIN(input->timeout_ms, INT64_MAX - input->now_ms);

	if (machine_is_evicted(machine)) {
		machine->deadline_ms = MIN(machine->deadline_ms, deadline_ms);
		return;
	}
	machine->eviction = input->eviction;
	machine->evicted_ms = input->now_ms;
	machine->deadline_ms = deadline_ms;
	if (machine->phase == PHASE_LEAVING)
		hold(machine, machine->save == SAVE_NONE ? SAVE_FAILED : machine->save);
	else
		machine->phase = PHASE_SEEKING;
}

static void end_command(struct machine *machine, enum save_result save)
{
	if (machine->phase == PHASE_RUNNING) {
		machine->phase = PHASE_LEAVING;
		machine->save = save;
	} else if (machine->phase == PHASE_SEEKING) {
		hold(machine, save == SAVE_NONE ? SAVE_UNHANDLED : save);
	}
}

static void expire(struct machine *machine)
{
	if (machine->phase == PHASE_SEEKING)
		machine->save = SAVE_UNHANDLED;
	else if (machine->phase == PHASE_SAVING)
		machine->save = SAVE_TIMED_OUT;
	machine->phase = PHASE_DONE;
}

static void advance(struct machine *machine, const struct input *input)
{
	enum phase phase = machine->phase;

	if (input->kind == INPUT_EVICTION)
		evict(machine, input);
	else if (input->kind == INPUT_COMMAND_ENDED)
		end_command(machine, input->save);
	else if (input->kind == INPUT_DELIVERED && phase == PHASE_SEEKING)
		machine->phase = PHASE_SAVING;
	else if (input->kind == INPUT_SAVE_ENDED && phase == PHASE_SAVING)
		hold(machine, input->save);
	else if ((input->kind == INPUT_MAY_EXIT && phase == PHASE_LEAVING) ||
		 (input->kind == INPUT_RELEASED && phase == PHASE_HOLDING))
		machine->phase = PHASE_DONE;
}

enum action machine_step(struct machine *machine, const struct input *input)
{
	if (machine->phase == PHASE_DONE)
		return ACTION_EXIT;

	advance(machine, input);
	/* Only on a tick, so that what has happened by the deadline is heard first. */
	if (input->kind == INPUT_TICK && machine_is_evicted(machine) &&
	    input->now_ms >= machine->deadline_ms)
		expire(machine);

	if (machine->phase == PHASE_DONE)
		return ACTION_EXIT;
	return machine->phase == PHASE_SEEKING ? ACTION_DELIVER : ACTION_WAIT;
}

static enum member_state state_of(const struct machine *machine, int wait_status)
{
	if (machine->phase == PHASE_RUNNING || machine->phase == PHASE_SEEKING)
		return MEMBER_RUNNING;
	if (machine->phase == PHASE_SAVING)
		return MEMBER_SAVING;
	if (machine->save == SAVE_CONFIRMED && machine_is_evicted(machine))
		return MEMBER_SAVED;
	return WIFSIGNALED(wait_status) ? MEMBER_KILLED : MEMBER_EXITED;
}

struct gang_report machine_report(const struct machine *machine, int wait_status)
{
	return (struct gang_report){ .state = state_of(machine, wait_status),
				     .wait_status = wait_status,
				     .save = machine->save,
				     .eviction = machine->eviction };
}
