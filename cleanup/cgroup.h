/* Slurm's job cgroups, v1 and v2. For one thread only. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "report/sweep.h"
#include "slurm/cgroup_path.h"
#include "sys/proc.h"

enum {
	CGROUP_PATH_SIZE = 384
};

struct cgroup_job {
	struct cgroup_name name;
	char hierarchy[CGROUP_PATH_SIZE]; /* its mount point */
	char path[CGROUP_PATH_SIZE];	  /* within that */
};

enum cgroup_layout {
	CGROUP_LAYOUT_NONE, /* Slurm has made no cgroup here */
	CGROUP_LAYOUT_KNOWN,
	CGROUP_LAYOUT_UNKNOWN, /* there may be jobs besides those listed */
};

struct cgroup_jobs {
	enum cgroup_layout layout;
	char unknown[CGROUP_PATH_SIZE]; /* a group with processes that we cannot place */
	struct cgroup_job *items;
	size_t count;
};

/*
 * List the job cgroups of this machine, empty ones too. Where several slurmd share it, those of
 * all are listed, for their jobs share its files. Returns 0 or -errno; free JOBS in either case.
 */
int cgroup_jobs_list(struct cgroup_jobs *jobs);

void cgroup_jobs_free(struct cgroup_jobs *jobs);
#define auto_cgroup_jobs __attribute__((cleanup(cgroup_jobs_free)))

/* The job that cgroup_name_is() accepts, or NULL. */
const struct cgroup_job *cgroup_jobs_find(const struct cgroup_jobs *jobs, uint32_t id,
					  const char *sluid, const char *node);

/* 1 if a process is in JOB's group or below it, 0 if none is or the group is gone, or -errno. */
int cgroup_job_populated(const struct cgroup_job *job);

/* Add the processes in JOB's group and below it to PIDS. Returns 0 or -errno. */
int cgroup_job_list_pids(const struct cgroup_job *job, struct pids *pids);

/* For cleanup/processes.c, which decides when. Each does what it can. */

/* Thaw JOB's group and those below it. */
void cgroup_job_thaw(enum sweep_mode mode, const struct cgroup_job *job);

/* Remove the empty groups of JOB from every hierarchy. */
void cgroup_job_remove(enum sweep_mode mode, const struct cgroup_job *job);

/*
 * If the v1 freezer, which is mounted on FREEZER, holds process PID, take it out, so that it can
 * die while the rest sleep on.
 */
void cgroup_release_frozen(enum sweep_mode mode, const char *freezer, int proc_fd, pid_t pid);
