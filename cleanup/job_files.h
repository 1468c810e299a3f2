/* A job's scratch folder, private folders and IPC namespace, as its record names them. */
#pragma once

#include "cleanup/run.h"

/* Set JOB's scratch path from the configuration. Returns 0 or -errno. */
int job_files_name_scratch(const struct run *run, struct job *job);

/* Make that folder, in a worker. Returns false with the cause in WHY. */
bool job_files_make_scratch(struct run *run, const struct job *job, char why[static TEXT_MAX]);

/*
 * These are for a worker. Each moves the folders to the trash, or else removes them. They return 0,
 * -EBUSY if a folder is still being written to or a mount in it stays, or another -errno.
 */
int job_files_remove_scratch(const struct run *run, struct sweep *sweep, const struct job *job);
int job_files_remove_private(const struct run *run, struct sweep *sweep, const struct job *job);
