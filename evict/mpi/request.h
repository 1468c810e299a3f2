/* What the user asks for on tidynode-mpirun's command line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "evict/mpi/trace.h"
#include "evict/options.h"

enum {
	EXIT_CANNOT_START = 126, /* also for bad usage, as condor_mpirun always had it */
	EXIT_NOT_EXECUTABLE = 127,
	EXIT_MPI_EVICTED = 143,
};

enum request_kind {
	REQUEST_RUN,
	REQUEST_HELP,
	REQUEST_VERSION,
};

enum signal_ranks {
	SIGNAL_ALL_RANKS,
	SIGNAL_ONE_RANK,
};

struct request {
	enum request_kind kind;
	struct evict_options evict;
	enum signal_ranks signal_ranks;
	enum trace_level trace_level;
	bool keep_logs;
	const char *stdout_path; /* these three may be NULL */
	const char *stderr_path;
	const char *libraries;
	int ranks_per_slot;
	char **mpirun_arguments; /* both lists end in NULL */
	char **command;
};

/* REQUEST points into ARGV. Returns 0, or -errno after logging what is wrong. */
int request_parse(struct request *request, int argc, char **argv);
void request_free(struct request *request);

void request_print_help(void);
