/*
 * Move the calling thread into the IPC namespace and the private folders that the Prolog made for a
 * job. The first two functions need root and nothing but libc. Call them in this order, and after
 * joining any namespaces that Slurm has for the job. On failure they return -errno, and WHY holds
 * one printable line that starts with "cannot".
 */
#pragma once

#include "state/job.h"
#include "sys/text.h"

enum {
	ENTER_IPC_LEFT_OUT = 1
};

/*
 * Returns 0, also if JOB has no IPC namespace, or ENTER_IPC_LEFT_OUT if it cannot be joined from
 * inside Slurm's namespaces. All of the job's steps then keep the node's.
 */
int enter_job_ipc(const struct job *job, char why[static TEXT_MAX]);

/*
 * Make a new mount namespace, with JOB's private folders and message queues mounted over the
 * node's. A folder that Slurm has already replaced with one of its own is left alone. Returns 0.
 */
int enter_job_folders(const struct job *job, char why[static TEXT_MAX]);

/* Holds the TMPDIR that tidynode chose. srun --export=NONE keeps names that start with SLURM_. */
#define ENTER_TMPDIR_VARIABLE "SLURM_TIDYNODE_TMPDIR"

/* What to set in the environment of a job's processes. The values belong to the job. */
struct job_variables {
	const char *tmpdir; /* for TMPDIR and ENTER_TMPDIR_VARIABLE; NULL to leave them alone */
	size_t count;
	struct job_variable {
		char name[SETUP_NAME_SIZE];
		const char *value;
	} items[SCRATCH_MAX * SETUP_MAX_NAMES];
};

/* IS_PRIVATE says whether the process is given JOB's private folders. */
void enter_job_variables(const struct job *job, bool is_private, struct job_variables *variables);
