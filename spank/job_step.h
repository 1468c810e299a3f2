/* The step that this slurmstepd runs. Each of its tasks inherits a copy. */
#pragma once

#include <slurm/spank.h>

#include "spank/plugin_options.h"
#include "state/job.h"
#include "sys/text.h"

enum job_step_kind {
	STEP_TASKS, /* of srun */
	STEP_BATCH,
	STEP_EXTERN,
	STEP_INTERACTIVE, /* the shell of salloc */
};

struct job_step {
	enum job_step_kind kind;
	uint32_t id;
	const struct plugin_options *options;
	struct job job;	     /* all zero if the Prolog has not recorded it */
	bool started_by_job; /* by srun in another step of the job, rather than from outside */
	int node_root_fd;    /* the node's /, if slurmstepd has mounted the folders; or -1 */
	char failure[SETUP_FAILURE_SIZE]; /* why no task may start, or "" */
};

/*
 * Find out which step this is, and read what the Prolog recorded for its job. If Slurm has skipped
 * the Prolog, run it first. Returns 0, or -1 as job_step_fail() does.
 */
int job_step_load(struct job_step *step, spank_t spank);

/* Store why STEP cannot run in STEP->failure, unless a reason is there already. Returns -1. */
int job_step_fail(struct job_step *step, const char *format, ...) printf_like(2);

/* The same for a failed call: "cannot VERB OBJECT: ERROR". ERROR is -errno. */
int job_step_cannot(struct job_step *step, const char *verb, const char *object, int error);

/* A variable in the step's environment, which the user controls; NULL if it is not set. */
const char *job_step_getenv(spank_t spank, const char *name);

/* Set a variable in the step's environment. Returns 0, or -1 as job_step_fail() does. */
int job_step_setenv(struct job_step *step, spank_t spank, const char *name, const char *value);

/* Whether the step gets the job's private folders and IPC namespace. */
bool job_step_is_private(const struct job_step *step);
