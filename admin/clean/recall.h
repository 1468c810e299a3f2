/* Whose job it was, when only the event log remembers. */
#pragma once

#include "ledger/job.h"

/* Fill JOB as an ended run of job ID, from its last event. Returns 0 or -ENOENT. */
int recall_job_from_events(uint32_t id, struct job *job);
