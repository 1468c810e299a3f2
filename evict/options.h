/* The command lines of tidynode-evict and tidynode-mpirun. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "evict/eviction.h"

enum evict_program {
	PROGRAM_EVICT = 1,
	PROGRAM_MPIRUN = 2,
	PROGRAM_DESCRIPTION = 4, /* the keys of an application's description */
};

enum {
	PATTERNS_MAX = 16,
	EXIT_CODE_MAX = 255,
};

struct exit_codes {
	bool any;
	bool has[EXIT_CODE_MAX + 1];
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

	const char *app;
	sigset_t on;
	int signal; /* tidynode-mpirun sets it to 0 for a rank that is only waited for */
	enum target_mode target;
	const char *checkpoint_command;
	const char *stop_file;
	const char *checkpoint_files[PATTERNS_MAX + 1]; /* ends in NULL */
	const char *finished_file;
	const char *after_save;
	const char *before_resume;
	const char *resume_args;
	const char *attempt_log;
	int64_t checkpoint_timeout_ms;
	int64_t time_allowed_ms;
	int64_t before_limit_ms;
	int evicted_exit;
	int max_restarts;
	const char *lock_dir;
	int64_t heartbeat_timeout_ms;
	int64_t start_timeout_ms;
	struct exit_codes checkpoint_exit;
	bool periodic;
	bool keeps_running;
	bool described; /* a description has been merged in */
	bool shield_term;
	bool all_signalled;
	bool under_pbs; /* then that is always so, and the sender is not the parent */
	bool help;
	bool version;
	uint64_t given; /* a bit for each row of the table */

	/* Only tidynode-evict has these. */
	const char *job;
	int rank;
	int size;
	const char *status_dir;
	const char *request_dir;
	bool outer_batch;
	bool json;
	bool requeue;
	bool check;
	int64_t rehearse_ms;

	/* Only a description has these. */
	const char *matches[PATTERNS_MAX + 1]; /* ends in NULL */
	const char *match_library;
	const char *match_memory;
	const char *input;
	int shielded_signal; /* in place of a SIGTERM that is kept off the application; or 0 */

	/* Only tidynode-mpirun has these. */
	bool verbose;
	bool debug;
	bool keep_logs;
	const char *stdout_path;
	const char *stderr_path;
	const char *libraries;
	char **mpirun_arguments; /* ends in NULL */
	int ranks_per_slot;	 /* NOT_GIVEN stands for auto */
	bool daemon_per_slot;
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

/* Whether the option, or the key, with the long name NAME was given. */
bool evict_options_have(const struct evict_options *options, const char *name);
bool evict_options_say_how_to_ask(const struct evict_options *options);

/*
 * Set KEY of a description. VALUE, which is NULL for a bare key, must outlive KEYS. Returns 0, or
 * -EINVAL after logging PLACE and what is wrong.
 */
int evict_options_set_key(struct evict_options *keys, const char *key, char *value,
			  const char *place);

/* Take from a description's KEYS what OPTIONS leaves open. */
void evict_options_merge(struct evict_options *options, const struct evict_options *keys);

/* Why the ways to save that OPTIONS gives do not go together, or NULL if they do. */
const char *evict_options_conflict(const struct evict_options *options);

/* Print the help or the version if OPTIONS asks for it. Returns whether it does. */
bool evict_options_print_info(const struct evict_options *options, enum evict_program program);
