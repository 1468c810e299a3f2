/* What the environment says about the job that this process is part of. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "evict/options.h"

enum {
	JOB_NAME_MAX = 96,
	STEP_NAME_MAX = 48,
};

enum scheduler_kind {
	SCHEDULER_NONE,
	SCHEDULER_SLURM,
	SCHEDULER_HTCONDOR,
	SCHEDULER_PBS,
};

/* A number that is not known is NOT_GIVEN, and a name is empty. Names are safe in a path. */
struct scheduler {
	enum scheduler_kind kind;
	char job[JOB_NAME_MAX];	  /* the same in every task and every attempt */
	char step[STEP_NAME_MAX]; /* tells this launch from the job's others */
	int rank;
	int size;
	int restarts;
	int64_t allowed_ms; /* from the scheduler's SIGTERM to its SIGKILL */
	int64_t start_s;    /* since the epoch */
	int64_t end_s;
	bool under_stepd;  /* Slurm signals this very process */
	bool in_a_sandbox; /* the working folder does not outlive the attempt */
};

void scheduler_read(struct scheduler *scheduler);

/* Copy TEXT with whatever is not safe in a file name replaced; different texts stay different. */
void scheduler_name(char *name, size_t size, const char *text);
