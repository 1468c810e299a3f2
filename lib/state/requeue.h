/*
 * Slurm 22.05 may skip the Prolog of a requeued job that comes straight back. So the Epilog of such
 * a job leaves a note, with the environment in which the plugin can run the Prolog after all.
 * Failures are -errno.
 */
#pragma once

#include <stdint.h>

#include "sys/deadline.h"
#include "sys/record.h"

/* Set for a Prolog that the plugin runs, which is not told the new run's nodes and GPUs. */
#define REQUEUE_VARIABLE "TIDYNODE_REQUEUED"

enum {
	REQUEUE_MAX_VARIABLES = 32
};

struct requeue_note {
	char *environment[REQUEUE_MAX_VARIABLES + 1]; /* points into the record */
	struct record record;
};

/*
 * Write job ID's note from this hook's environment and the RESTARTS of its next run, and drop the
 * notes of jobs that did not come back within a day.
 */
int requeue_note_put(uint32_t id, int64_t restarts);

/* -ENOENT if there is none. */
int requeue_note_get(uint32_t id, struct requeue_note *note);

/*
 * Returns a descriptor that locks the note until it is closed, or -ENOENT if there is none. Unlike
 * state/lock.h this uses no signal, so that it can run in slurmstepd.
 */
int requeue_note_lock(uint32_t id, struct deadline deadline);

int requeue_note_remove(uint32_t id);
