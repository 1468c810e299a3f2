/* The supervisor's decisions. Pure: it is told what happened and when, and says what to do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "evict/eviction.h"
#include "evict/gang/gang.h"

enum phase {
	PHASE_RUNNING,
	PHASE_LEAVING, /* the command ended with no eviction; the gang is looked at once more */
	PHASE_SEEKING, /* evicted, but nothing can take the signal yet */
	PHASE_SAVING,
	PHASE_HOLDING, /* this save is over; others may not be */
	PHASE_DONE,
};

struct machine {
	enum phase phase;
	struct eviction eviction;
	enum save_result save;
	int64_t evicted_ms;
	int64_t deadline_ms;
};

enum input_kind {
	INPUT_NOTHING, /* only asks for the action */
	INPUT_TICK,
	INPUT_EVICTION,	     /* EVICTION, and TIMEOUT_MS from now to save in */
	INPUT_COMMAND_ENDED, /* SAVE, as it counts if no signal was delivered */
	INPUT_DELIVERED,
	INPUT_SAVE_ENDED, /* SAVE */
	INPUT_MAY_EXIT,	  /* a last look found no eviction */
	INPUT_RELEASED,	  /* there is nobody left to wait for */
};

struct input {
	enum input_kind kind;
	int64_t now_ms;
	struct eviction eviction;
	int64_t timeout_ms;
	enum save_result save;
};

enum action {
	ACTION_WAIT,
	ACTION_DELIVER, /* try to; on success the next input is INPUT_DELIVERED */
	ACTION_EXIT,
};

/* A zeroed machine is running. */
enum action machine_step(struct machine *machine, const struct input *input);

bool machine_is_evicted(const struct machine *machine);

/* What the gang is to be told. WAIT_STATUS is the application's, once it has one. */
struct gang_report machine_report(const struct machine *machine, int wait_status);
