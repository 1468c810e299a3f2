#include "spank/cluster.h"

#include <slurm/slurm.h>
#include <string.h>

/*
 * Slurm's own plugins read this variable too. Its layout matches our header, because Slurm refuses
 * a plugin that was built for another release.
 */
extern slurm_conf_t slurm_conf;

int64_t cluster_kill_wait_ms(void)
{
	return slurm_conf.kill_wait * INT64_C(1000);
}

bool cluster_tracks_by_cgroup(void)
{
	return slurm_conf.proctrack_type && strstr(slurm_conf.proctrack_type, "cgroup");
}

bool cluster_runs_hooks_in_job(void)
{
#ifdef PROLOG_FLAG_RUN_IN_JOB
	return slurm_conf.prolog_flags & PROLOG_FLAG_RUN_IN_JOB;
#else
	return false;
#endif
}
