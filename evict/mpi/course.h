/* The course of a job in one slot. Pure: it is given the facts, and names the next stage. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "evict/gang/gang.h"

enum {
	COURSE_WARNING_MS = 500,
	COURSE_DRAINING_MS = 1500,
	COURSE_FAILING_MS = 3000,
	/* What an eviction may take besides the save. The last second is for the news to travel. */
	COURSE_OVERHEAD_MS = COURSE_WARNING_MS + COURSE_DRAINING_MS + 1000,
};

enum stage {
	STAGE_GATHERING, /* waiting for the other slots */
	STAGE_RUNNING,
	STAGE_WARNING,	/* evicted; the gang must know before anything here changes */
	STAGE_SAVING,	/* the ranks are signalled, and held as they end */
	STAGE_DRAINING, /* all have saved; mpirun delivers their last output */
	STAGE_FAILING,	/* slot 0 only: mpirun gets a while to end a failed job by itself */
	STAGE_ENDING,	/* this slot's part is over; the others' may not be */
	STAGE_DONE,
};

enum verdict {
	VERDICT_ENDED,	     /* by itself, well or badly */
	VERDICT_EVICTED,     /* with a save, or an attempt at one */
	VERDICT_CALLED_OFF,  /* evicted before all ranks had started: there is nothing to save */
	VERDICT_LOST,	     /* a slot fell silent: the others cannot save without it */
	VERDICT_NOT_STARTED, /* the slots could not be gathered */
};

/* Why one slot tells the others to wait no longer. */
enum stop_reason {
	STOP_NONE,
	STOP_MPIRUN_ENDED,
	STOP_CALLED_OFF, /* their ranks may be in MPI_Init, waiting for some that will not come */
};

struct facts {
	int64_t now_ms;
	const struct gang_view *gang;
	bool evicted_here;
	bool failed_here;
	bool ranks_started;	    /* all of this slot's */
	enum save_result save_here; /* SAVE_NONE until they have all ended */
	enum stop_reason stop;
	bool launcher_ended; /* mpirun on slot 0, and the daemon on the others */
};

struct course {
	bool first_slot;
	int64_t save_timeout_ms;

	enum stage stage;
	int64_t stage_ends_ms; /* 0: no limit */
	int64_t evicted_ms;    /* 0 until the eviction */
	bool failed;	       /* before this slot knew of any eviction */
	enum verdict verdict;  /* once done */
	enum save_result save; /* the whole job's, once done */
};

/* Set the first two members and zero the rest to begin. Returns whether the stage changed. */
bool course_step(struct course *course, const struct facts *facts);

/* The slot that fell silent or never came, or NULL. */
const struct eviction *course_loss(const struct gang_view *gang);

/* By when to step again although nothing has happened. */
struct deadline course_deadline(const struct course *course);
