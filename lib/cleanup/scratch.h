/* A job's scratch folder. A call that takes WHY runs a worker, and explains a failure there. */
#pragma once

#include "cleanup/worker.h"

/* Set JOB's scratch path from the configuration. Returns 0 or -errno. */
int scratch_name(const struct site *site, struct job *job);

int scratch_make(struct pass *pass, const struct job *job, char why[static TEXT_MAX]);

/* Move it to the trash, for the reaper, or remove it. -EBUSY means that a mount in it stays. */
int scratch_discard(struct pass *pass, const struct job *job, char why[static TEXT_MAX]);

/* The same results for another WORKER, which removes WHAT. */
int scratch_remove_with(struct pass *pass, const struct worker *worker, const char *what,
			char why[static TEXT_MAX]);
