/* The HTCondor job as this slot sees it. */
#pragma once

#include "evict/eviction.h"
#include "evict/mpi/request.h"
#include "evict/timing.h"

struct job {
	struct scheduler scheduler; /* its rank and size count slots */
	struct timing timing;
	int64_t allowed_ms; /* from HTCondor's SIGTERM to its SIGKILL */
	char host[EVICTION_HOST_MAX];
	char log_prefix[JOB_NAME_MAX];
};

/* Returns 0, or -EINVAL after logging why the job cannot run and what to change. */
int job_read(struct job *job, const struct request *request);

/* Say how long a save may take, and warn of whatever would cost the job its work. */
void job_announce(const struct job *job, const struct request *request);

/* Whether the expression ON_EXIT_REMOVE seems to keep a job that exits with CODE in the queue. */
bool job_is_rerun(const char *on_exit_remove, int code);
