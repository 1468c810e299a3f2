/* The command lines of tidynode-evict and tidynode-mpirun. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "evict/eviction.h"

enum evict_program {
	PROGRAM_EVICT = 1,
	PROGRAM_MPIRUN = 2,
};

enum target_mode {
	TARGET_AUTO,
	TARGET_CHILD,
	TARGET_GROUP,
};

enum signal_ranks {
	SIGNAL_ALL_RANKS,
	SIGNAL_ONE_RANK,
};

/* An option that was not given and has no default is NULL or NOT_GIVEN. */
struct evict_options {
	char **command; /* ends in NULL */

	sigset_t on;
	int signal; /* tidynode-mpirun sets it to 0 for a rank that is only waited for */
	enum target_mode target;
	const char *checkpoint_command;
	const char *checkpoint_file;
	int64_t checkpoint_timeout_ms;
	int64_t time_allowed_ms;
	int64_t before_limit_ms;
	int evicted_exit;
	int max_restarts;
	const char *lock_dir;
	int64_t heartbeat_timeout_ms;
	int64_t start_timeout_ms;
	int checkpoint_exit;
	bool shield_term;
	bool all_signalled;
	bool help;
	bool version;

	/* Only tidynode-evict has these. */
	const char *job;
	int rank;
	int size;
	const char *status_dir;
	const char *request_dir;
	bool outer_batch;
	bool json;

	/* Only tidynode-mpirun has these. */
	bool verbose;
	bool debug;
	bool keep_logs;
	const char *stdout_path;
	const char *stderr_path;
	const char *libraries;
	char **mpirun_arguments; /* ends in NULL */
	int ranks_per_slot;
	enum signal_ranks signal_ranks;
};

struct evict_options evict_options_default(enum evict_program program);

/*
 * Parse PROGRAM's command line, up to --help or --version if it has one. OPTIONS points into ARGV,
 * and is to be freed whatever the result. Returns 0, or -errno after logging what is wrong.
 */
int evict_options_parse(struct evict_options *options, enum evict_program program, int argc,
			char **argv);
void evict_options_free(struct evict_options *options);

/* Print the help or the version if OPTIONS asks for it. Returns whether it does. */
bool evict_options_print_info(const struct evict_options *options, enum evict_program program);
