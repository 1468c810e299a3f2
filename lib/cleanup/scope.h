/*
 * The four scopes of cleaning up. Each decides for itself whether it may run, and leaves its
 * outcome in the pass's event.
 */
#pragma once

#include "cleanup/pass.h"

/*
 * What belongs to JOB alone: the processes in its cgroup, its folders, the actions after it. The
 * caller holds the job's lock and knows that it is over. Clears each of JOB's duties that is done.
 */
void job_scope(struct pass *pass, struct job *job);

/*
 * What JOB's owner has on the node, if they are absent and not exempt; and the node's caches, if
 * nobody is here. Each keeps its own debt, and fails only if that cannot be recorded.
 */
int user_scope(struct pass *pass, const struct job *job);
int idle_scope(struct pass *pass, const struct job *job);

/* Start removing old files in the background, unless that was done within age_interval. */
void age_scope_start(struct pass *pass);
