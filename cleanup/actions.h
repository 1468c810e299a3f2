/* The site's own programs, run before and after a job, a user's stay or a busy time of the node. */
#pragma once

#include "cleanup/worker.h"

enum action_moment {
	ACTION_BEFORE,
	ACTION_AFTER,
};

/* Whether any action belongs to SCOPE, at either moment. */
bool actions_exist(const struct config *config, enum config_scope scope);

/*
 * Run the actions of SCOPE and MOMENT for JOB, in order. One that fails is a fault, and is owed a
 * second try. Returns WORK_DONE, WORK_OUT_OF_TIME, or WORK_FAILED if one failed before a job.
 */
enum work_result actions_run(struct run *run, enum action_moment moment, enum config_scope scope,
			     const struct job *job);

/* Whether OWED, a failed action or a job's cleanup that was cut off, has the job's folders wait. */
bool actions_owed_before_cleanup(const struct config *config, const struct owed *owed);

/* Whether an action before cleanup has yet to run for JOB, or has failed and is owed. */
bool actions_need_folders(const struct run *run, const struct job *job);

/* In a later try: a live job that now has one of the GPUs that the variables name, or else 0. */
uint32_t actions_find_gpu_user(const struct run *run);

/* The scope of the action that OWED is for, or 0 if the configuration no longer has it. */
enum config_scope action_scope_of(const struct config *config, const struct owed *owed);

/* Try that action again, and if it comes before a job, run those after it too. One that is no
 * longer configured counts as done. */
void action_retry(struct run *run, struct owed *owed);
