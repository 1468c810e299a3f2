/* Run one command, and turn an eviction into one checkpoint. */
#pragma once

#include "evict/checkpoint.h"
#include "evict/gang/gang.h"
#include "evict/parent.h"
#include "evict/scheduler.h"

struct supervisor_config {
	const struct evict_options *options; /* with the command's arguments */
	const char *program;		     /* is looked up in PATH */
	sigset_t mask;			     /* the signal mask that the command starts with */
	struct eviction_timing timing;
	int rank;				/* for messages and for %r, or NO_RANK */
	const struct gang_config *gang;		/* NULL without a gang */
	const struct parent_supervisor *parent; /* NULL if there is none to signal */
	const struct scheduler *slurm;		/* NULL unless this one looks out for a cancel */
	int restarts;				/* earlier attempts */
	/* Asked when the command ends, if an eviction may not have reached this process yet. */
	bool (*job_is_evicted)(const void *job);
	const void *job;
	bool caller_kills_descendants; /* leave them alive after an eviction */
};

struct supervisor_outcome {
	int start_error; /* an errno if the command could not be run; it then exited 126 or 127 */
	int wait_status; /* the command's, or after an eviction the application's */
	struct eviction eviction; /* its reason is EVICTION_NONE if there was none */
	enum checkpoint_result result;
	bool requested;	 /* the application was asked for a checkpoint */
	bool progressed; /* the save was not confirmed, but the attempt leaves a newer checkpoint */
	bool counts_restarts; /* a rerun of this application differs from its first run */
	bool cancelled;	      /* Slurm has said so */
	char request[CHECKPOINT_TEXT_MAX];  /* how the application was asked */
	char evidence[CHECKPOINT_TEXT_MAX]; /* what the result rests on; may be empty */
	char warning[CHECKPOINT_TEXT_MAX];  /* why a rerun may not resume; as a rule empty */
	int64_t took_ms;
	size_t survivors;      /* descendants that had not yet died of SIGKILL */
	struct gang_view gang; /* the last view */
};

/*
 * Returns once the command has ended, and after an eviction its descendants too. All signals stay
 * blocked. Returns 0, or -errno if supervising could not begin. Logs the errors of the gang, the
 * stop file and --before-resume.
 */
int supervise(const struct supervisor_config *config, struct supervisor_outcome *outcome);

/* Append to LINE, of SIZE bytes, how the application was asked and what came of that. */
void supervisor_describe(char *line, size_t size, const struct supervisor_outcome *outcome);

/*
 * The rest is the state machine inside supervise(). It is pure: it is told what happened and when,
 * and says what to do. So the tests can run it through any order of events.
 */

enum supervisor_phase {
	PHASE_RUNNING,
	PHASE_LEAVING,	  /* the command has ended; the gang is checked once more for an eviction */
	PHASE_REQUESTING, /* evicted, but no process can take the checkpoint signal yet */
	PHASE_SAVING,
	PHASE_HOLDING, /* this checkpoint is over, and the other members' are waited for */
	PHASE_DONE,
};

/* It starts zeroed. */
struct supervisor_state {
	enum supervisor_phase phase;
	struct eviction eviction;
	enum checkpoint_result result;
	int64_t evicted_ms;
	int64_t deadline_ms;
};

enum supervisor_input_kind {
	INPUT_TICK,
	INPUT_EVICTION,		/* with the eviction, and the time from now to save in */
	INPUT_COMMAND_ENDED,	/* with the result, which counts if nothing was requested */
	INPUT_REQUESTED,	/* the checkpoint has been requested */
	INPUT_CHECKPOINT_ENDED, /* with the result */
	INPUT_SCRIPT_GOES_ON,	/* the application has finished, and another one may follow */
	INPUT_MAY_EXIT,		/* the last check of the gang found no eviction */
	INPUT_RELEASED,		/* there is nobody left to wait for */
};

struct supervisor_input {
	enum supervisor_input_kind kind;
	int64_t now_ms;
	struct eviction eviction;
	int64_t timeout_ms;
	bool needs_evidence; /* a command that has ended already may have saved */
	enum checkpoint_result result;
};

/* Returns the new phase. In PHASE_REQUESTING the caller tries to request the checkpoint. */
enum supervisor_phase supervisor_step(struct supervisor_state *state,
				      const struct supervisor_input *input);

bool supervisor_is_evicted(const struct supervisor_state *state);

/* What the gang is to be told. WAIT_STATUS is the application's, once it has one. */
struct gang_report supervisor_report(const struct supervisor_state *state, int wait_status);
