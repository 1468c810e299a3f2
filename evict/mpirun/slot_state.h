/* The state of the job in one slot. Pure: it is given its inputs, and names the next stage. */
#pragma once

#include "evict/gang/member.h"
#include "sys/deadline.h"

enum {
	SLOT_NOTIFYING_MS = 500,
	SLOT_DRAINING_MS = 1500,
	SLOT_FAILING_MS = 3000,
	/* What an eviction may take besides the checkpoint. The last second is for polling. */
	SLOT_OVERHEAD_MS = SLOT_NOTIFYING_MS + SLOT_DRAINING_MS + 1000,
};

enum slot_stage {
	STAGE_GATHERING, /* waiting for the other slots */
	STAGE_RUNNING,
	STAGE_NOTIFYING, /* evicted; the gang must know before anything here changes */
	STAGE_SAVING,	 /* the ranks are signalled, and held as they end */
	STAGE_DRAINING,	 /* all have saved; mpirun delivers their last output */
	STAGE_FAILING,	 /* slot 0 only: mpirun gets a while to end a failed job by itself */
	STAGE_ENDING,	 /* this slot's part is over; the others' may not be */
	STAGE_DONE,
};

enum slot_ending {
	ENDING_EXITED,	      /* the job ended by itself, well or badly */
	ENDING_EVICTED,	      /* with a checkpoint, or an attempt at one */
	ENDING_EVICTED_EARLY, /* before all ranks had started, so there is nothing to save */
	ENDING_SLOT_LOST,     /* the other slots cannot save without it */
	ENDING_NOT_STARTED,   /* the slots did not all join the gang */
};

/* Why one slot tells the others to wait no longer. */
enum stop_reason {
	STOP_NONE,
	STOP_MPIRUN_ENDED,
	STOP_EVICTED_EARLY, /* their ranks may be in MPI_Init, waiting for some that will not come
			     */
};

struct slot_inputs {
	int64_t now_ms;
	const struct gang_view *gang;
	bool evicted_here;
	bool failed_here;
	bool ranks_started;		    /* all of this slot's */
	enum checkpoint_result result_here; /* CHECKPOINT_NONE until they have all ended */
	enum stop_reason stop;
	bool launcher_ended; /* that is mpirun on slot 0, and the MPI daemon on the others */
};

struct slot_state {
	/* The caller sets these two, and zeroes the rest. */
	bool first_slot;
	int64_t checkpoint_timeout_ms;

	enum slot_stage stage;
	int64_t stage_ends_ms;	       /* 0 if there is no limit */
	int64_t evicted_ms;	       /* 0 until the eviction */
	bool failed;		       /* before this slot knew of any eviction */
	enum slot_ending ending;       /* once done */
	enum checkpoint_result result; /* the whole job's, once done */
};

/* Returns whether the stage has changed. */
bool slot_state_step(struct slot_state *state, const struct slot_inputs *inputs);

/* By when to step again although nothing has happened. */
struct deadline slot_state_deadline(const struct slot_state *state);

/* The slot that was lost or never started, or NULL. */
const struct eviction *slot_find_loss(const struct gang_view *gang);
