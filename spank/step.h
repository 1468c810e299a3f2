/* The step that this slurmstepd runs. Each of its tasks inherits a copy. */
#pragma once

#include <slurm/spank.h>

#include "ledger/job.h"
#include "spank/options.h"
#include "sys/text.h"

enum step_kind {
	STEP_TASKS, /* of srun */
	STEP_BATCH,
	STEP_EXTERN,
	STEP_INTERACTIVE, /* the shell of salloc */
};

struct step {
	enum step_kind kind;
	uint32_t id;
	const struct options *options;
	struct job job; /* all zero if the Prolog has not recorded it */
	bool inner;	/* started from another step, so its paths are the job's, not the node's */
	int node_root_fd; /* the node's view of the files, or -1 while that is the step's too */
	char failure[SETUP_FAILURE_SIZE]; /* why no task may start, or "" */
};

/* Find out which step this is and what the Prolog recorded. Returns 0, or -1 as step_fail(). */
int step_load(struct step *step, spank_t spank);

/* Keep the first reason why STEP cannot run. Returns -1. */
int step_fail(struct step *step, const char *format, ...) printf_like(2);

/* The same for a failed call: "cannot VERB OBJECT: ERROR". ERROR is -errno. */
int step_cannot(struct step *step, const char *verb, const char *object, int error);

/* A variable of the step's, which its user controls; NULL if it is not set. */
const char *step_getenv(spank_t spank, const char *name);

/* Returns 0, or -1 as step_fail(). */
int step_setenv(struct step *step, spank_t spank, const char *name, const char *value);

/* Whether the step gets the job's private folders and IPC namespace. */
bool step_is_private(const struct step *step);
