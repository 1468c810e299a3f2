/* What slurmstepd knows of slurm.conf. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* From SIGTERM to SIGKILL. */
int64_t cluster_kill_wait_ms(void);

/* Whether only the tasks themselves get a step's signals, unless cgroup.conf says otherwise. */
bool cluster_tracks_by_cgroup(void);

bool cluster_runs_hooks_in_job(void);
