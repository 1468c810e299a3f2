/* Putting tidynode's own records right after a crash, a full disk, a wrong clock or a lost disk. */
#pragma once

#include "cleanup/run.h"

/* Rebuild what is damaged or missing, so that the owed cleanups that follow see to it. */
void repair_records(struct run *run);

/* Fill JOB as an ended run of job ID from the event log, which remembers only its owner. */
bool repair_find_job_in_events(uint32_t id, struct job *job);
