/* A job's scratch folders, private folders and IPC namespace, as its record names them. */
#pragma once

#include "cleanup/run.h"

/* Unless JOB has scratch folders, give it those of the configuration. Returns 0 or -errno. */
int job_files_name_scratch(const struct run *run, struct job *job);

/*
 * For a trial of a job's set-up. Its user's folders may be in use, so one beside each takes its
 * place, and goes with the trial.
 */
void job_files_plan_trial(struct job *job);

/*
 * Make, in a worker, those that are the job's own or, with CONFIG_SCOPE_USER and under the user's
 * lock, those that are its user's. Returns false with the cause in WHY.
 */
bool job_files_make_scratch(struct run *run, const struct job *job, enum config_scope scope,
			    char why[static TEXT_MAX]);

/*
 * Add to PATHS the scratch folders that must stay although their jobs are over: those that were
 * asked to be kept, and those that an action has yet to see. Those that a cleanup of UID's
 * things cannot meet may be left out. Returns 0 or -ENOMEM.
 */
int job_files_list_held(const struct run *run, uid_t uid, struct strings *paths);

/* Add to PATHS the folders with `remove = no` of OWNER's user. Returns 0 or -ENOMEM. */
int job_files_list_lasting(const struct run *run, const struct job *owner, struct strings *paths);

/* Whether OWNER's user has folders that are to go after their last job, or that cannot be told. */
bool job_files_user_has_any(const struct run *run, const struct job *owner);

/*
 * These are for a worker. Each moves the folders to the trash, or else removes them. They return 0,
 * -EBUSY if a folder is still in use or a mount in it stays, -ENOMEDIUM if its disk is not mounted,
 * or another -errno.
 */
int job_files_remove_scratch(const struct run *run, struct sweep *sweep, const struct job *job,
			     enum scratch_life life);
int job_files_remove_private(const struct run *run, struct sweep *sweep, const struct job *job);
int job_files_remove_of_user(const struct run *run, struct sweep *sweep, const struct job *owner);
