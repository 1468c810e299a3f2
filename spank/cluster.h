/* Settings of slurm.conf, as slurmstepd has them in memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* KillWait: the time from SIGTERM to SIGKILL. */
int64_t cluster_kill_wait_ms(void);

/*
 * Whether ProctrackType is proctrack/cgroup. Slurm then signals only the tasks and not their
 * children, unless cgroup.conf sets SignalChildrenProcesses.
 */
bool cluster_tracks_by_cgroup(void);

/* Whether PrologFlags has RunInJob. */
bool cluster_runs_hooks_in_job(void);
