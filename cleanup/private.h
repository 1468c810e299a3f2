/*
 * A job's private folders and IPC namespace, which the plugin puts its steps in. In each private
 * folder of the node, say /tmp, the job has a holder that only root can enter:
 *
 *	/tmp/.tidynode-job-ID.GENERATION/contents	what the job sees as /tmp
 *
 * So no other job can reach it, and the sweeps by owner and by age pass it over. A folder that
 * has a `location` has its holder there instead:
 *
 *	/local/.tidynode-job-ID.GENERATION/:tmp
 */
#pragma once

#include "cleanup/run.h"

/*
 * Before JOB is first recorded, fill in its setup from the configuration, Slurm's settings and the
 * job's options in the environment. That is all that the plugin knows. Changes nothing on the node.
 */
void private_plan(struct run *run, struct job *job);

/* Give JOB each private folder of CONFIG, with its location and limit. */
void private_name_folders(const struct config *config, struct job *job);

/*
 * Make what JOB's setup names, and bring its record up to date. Returns false with the cause in
 * WHY. The record then has that too, so that the plugin fails the job if Slurm starts it all the
 * same.
 */
bool private_make(struct run *run, struct job *job, char why[static TEXT_MAX]);
