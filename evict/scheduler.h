/* What Slurm, HTCondor or PBS says about this process's job, and the deadlines that follow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "evict/options.h"

#define BATCH_STEP "batch"
#define PBSDSH_STEP "pbsdsh"

/* The plugin sets this to the job's id where it gives every task a supervisor. */
#define SUPERVISED_JOB_VARIABLE "TIDYNODE_SUPERVISED_JOB"

enum {
	STEP_NAME_MAX = 48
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
	char step[STEP_NAME_MAX]; /* tells this launch from the job's other launches */
	int rank;
	int size;
	int restarts;
	int64_t kill_wait_ms; /* from the scheduler's SIGTERM to its SIGKILL */
	int64_t start_s;      /* since the epoch */
	int64_t end_s;
	bool under_stepd;  /* slurmstepd is the parent, so Slurm signals this very process */
	bool in_a_sandbox; /* the working folder is removed when the attempt ends */
};

struct eviction_timing {
	int64_t timeout_ms;	  /* for a checkpoint */
	int64_t limit_in_ms;	  /* until --before-limit evicts, or NOT_GIVEN */
	int64_t limit_timeout_ms; /* for the checkpoint that follows that, if no SIGTERM comes */
};

void scheduler_read(struct scheduler *scheduler);

/* In a PBS job, ask the server for the times that OPTIONS leave open and need. */
void scheduler_ask_pbs(struct scheduler *scheduler, const struct evict_options *options);

/* Have OPTIONS allow for PBS, which sends each signal to every process of the job. */
void scheduler_expect_pbs_signals(struct evict_options *options);

/* Whether a signal from SENDER has gone to every descendant of this process too. */
bool scheduler_signalled_all(const struct evict_options *options, pid_t sender);

/* Returns 0, or -EINVAL after logging why --before-limit cannot work. */
int scheduler_plan_timing(struct eviction_timing *timing, const struct evict_options *options,
			  const struct scheduler *scheduler);

/* Whether the plugin gives a supervisor to each task that this Slurm job starts. */
bool scheduler_supervises_steps(void);

/* Copy TEXT with whatever is not safe in a file name replaced. Different texts stay different. */
void scheduler_safe_name(char *name, size_t size, const char *text);
