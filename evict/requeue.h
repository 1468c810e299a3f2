/* What Slurm is doing to this job, and having it run again or not. This runs Slurm's commands. */
#pragma once

#include "evict/scheduler.h"

enum job_fate {
	FATE_UNKNOWN,
	FATE_RUNNING, /* Slurm is not ending it yet */
	FATE_TIME_LIMIT,
	FATE_REQUEUED,
	FATE_CANCELLED, /* or ended in any other way, after which it is not to run again */
};

/* Ask the controller, for a short time. */
enum job_fate requeue_ask_fate(const struct scheduler *scheduler);

/* The fate that squeue's OUTPUT gives the attempt that had RESTARTS before it. Pure. */
enum job_fate requeue_parse_fate(const char *output, int restarts);

/* Requeue the job unless it was cancelled, or may have been. Returns words for the closing line. */
const char *requeue_job(const struct scheduler *scheduler);

/*
 * Slurm lets a job requeue itself after it was cancelled, and some applications do that whenever
 * they are asked to save. Cancel such a job again. Returns words for the closing line, or NULL.
 */
const char *requeue_undo(const struct scheduler *scheduler);

/*
 * Whether a SIGTERM from Slurm was for this step alone, as after another task's failure under
 * srun --kill-on-bad-exit, or after MPI_Abort. A warning of the time limit looks just the same, so
 * this is false in the second half of the job's time.
 */
bool requeue_only_step_was_ended(const struct scheduler *scheduler);

/*
 * Have Slurm send SIGNAL_NUMBER to the tasks of this job's steps. If Slurm is ending the job, they
 * have had their SIGTERM and get no more. Returns false outside a batch script or an allocation's
 * shell, where it does nothing.
 */
bool requeue_signal_steps(int signal_number);
