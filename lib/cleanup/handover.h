/* What the hooks tell the plugin, which reads no configuration. */
#pragma once

#include "cleanup/pass.h"

/*
 * In the Prolog, before JOB is first recorded: fill in its setup, from the configuration, Slurm's
 * settings and the user's wishes in the environment. Changes nothing on the node.
 */
void handover_plan(struct pass *pass, struct job *job);

/*
 * In the Epilog: leave a note (ledger/requeue.h) if JOB may come back. RESTARTS is the count that
 * Slurm gives now.
 */
void handover_expect_return(struct pass *pass, const struct job *job, int64_t restarts);
