/* The cleanup of a job's GPUs, on a node that has a `gpu` section. */
#pragma once

#include "cleanup/processes.h"
#include "cleanup/run.h"
#include "gpu/gpu.h"

#define GPU_SECTION "gpu"

/* The keys of that section, which check/kind_gpu.c describes. */
struct gpu_settings {
	enum gpu_vendor vendor;
	unsigned count;	  /* 0 means as many as Slurm has for the node, and at least one */
	unsigned nvlinks; /* 0 means as many as other GPUs of the same model have */
	unsigned ignore;  /* enum gpu_topic bits */
	struct config_list xids;
	struct config_list ignore_xids;
	struct config_amount max_memory_left;
	unsigned reset; /* enum gpu_setting bits */
};

/* This node's section, or NULL. Of several, it is the last that drains, or else the last. */
const struct config_check *gpus_find_section(const struct config *config);

/* For a child, before it calls the driver: leave a cgroup that may hide GPUs. RUN may be NULL. */
void gpus_leave_job(const struct run *run);

/*
 * For the GPUs of JOB that no live job has: kill what rules_judge_gpu_holder() allows, see that
 * their memory is free, and restore their defaults if the section asks for it. This is a sweep, for
 * a worker. Returns as processes_kill_user() does, or with the cause in the tally:
 * -EIO for a fault, or -EBUSY if it cannot be told which jobs are here.
 */
int gpus_clean_up(const struct run *run, struct sweep *sweep, const struct job *job,
		  struct kill_waits waits);
