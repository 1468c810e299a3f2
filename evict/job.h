/*
 * tidynode-evict's main work: supervise a command as part of its job, and tell the scheduler how it
 * went.
 */
#pragma once

#include "evict/options.h"

struct job_options {
	struct evict_options evict;
	const char *name; /* or NULL */
	int rank;	  /* or NOT_GIVEN */
	int size;	  /* or NOT_GIVEN */
	bool outer_batch;
};

/* Returns the wait status to exit with. */
int job_supervise(const struct job_options *options, char *const argv[]);
