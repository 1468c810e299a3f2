/* The options that say how to evict, which tidynode-evict and tidynode-mpirun share. */
#pragma once

#include <getopt.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	NOT_GIVEN = -1,
	EXIT_UNSAVED = 124, /* evicted with no confirmed save, and not to be rerun */
	EXIT_USAGE = 125,
};

enum target_mode {
	TARGET_AUTO,
	TARGET_CHILD,
	TARGET_GROUP,
};

struct evict_options {
	sigset_t on;
	int signal; /* 0: send nothing, only wait */
	enum target_mode target;
	bool shield_term;
	bool all_signalled;
	const char *checkpoint_command;
	const char *checkpoint_file;
	int checkpoint_exit;	       /* or NOT_GIVEN */
	int64_t checkpoint_timeout_ms; /* or NOT_GIVEN */
	int64_t time_allowed_ms;       /* or NOT_GIVEN */
	int64_t before_limit_ms;       /* or NOT_GIVEN */
	int evicted_exit;
	int max_restarts;
	const char *lock_dir;
	int64_t heartbeat_timeout_ms;
	int64_t start_timeout_ms;
};

/* Values for getopt_long(). A program numbers its own long options from EVICT_OPTION_END. */
enum {
	EVICT_OPTION_ON = 256,
	EVICT_OPTION_SIGNAL,
	EVICT_OPTION_TARGET,
	EVICT_OPTION_SHIELD_TERM,
	EVICT_OPTION_ALL_SIGNALLED,
	EVICT_OPTION_CHECKPOINT_COMMAND,
	EVICT_OPTION_CHECKPOINT_FILE,
	EVICT_OPTION_CHECKPOINT_EXIT,
	EVICT_OPTION_CHECKPOINT_TIMEOUT,
	EVICT_OPTION_TIME_ALLOWED,
	EVICT_OPTION_BEFORE_LIMIT,
	EVICT_OPTION_EVICTED_EXIT,
	EVICT_OPTION_MAX_RESTARTS,
	EVICT_OPTION_LOCK_DIR,
	EVICT_OPTION_HEARTBEAT_TIMEOUT,
	EVICT_OPTION_START_TIMEOUT,
	EVICT_OPTION_END,
};

/* Rows for a program's own table. */
/* clang-format off */
#define EVICT_LONG_OPTIONS \
	{ "on", required_argument, NULL, EVICT_OPTION_ON }, \
	{ "signal", required_argument, NULL, EVICT_OPTION_SIGNAL }, \
	{ "target", required_argument, NULL, EVICT_OPTION_TARGET }, \
	{ "shield-term", no_argument, NULL, EVICT_OPTION_SHIELD_TERM }, \
	{ "all-signalled", no_argument, NULL, EVICT_OPTION_ALL_SIGNALLED }, \
	{ "checkpoint-command", required_argument, NULL, EVICT_OPTION_CHECKPOINT_COMMAND }, \
	{ "checkpoint-file", required_argument, NULL, EVICT_OPTION_CHECKPOINT_FILE }, \
	{ "checkpoint-exit", required_argument, NULL, EVICT_OPTION_CHECKPOINT_EXIT }, \
	{ "checkpoint-timeout", required_argument, NULL, EVICT_OPTION_CHECKPOINT_TIMEOUT }, \
	{ "time-allowed", required_argument, NULL, EVICT_OPTION_TIME_ALLOWED }, \
	{ "before-limit", required_argument, NULL, EVICT_OPTION_BEFORE_LIMIT }, \
	{ "evicted-exit", required_argument, NULL, EVICT_OPTION_EVICTED_EXIT }, \
	{ "max-restarts", required_argument, NULL, EVICT_OPTION_MAX_RESTARTS }, \
	{ "lock-dir", required_argument, NULL, EVICT_OPTION_LOCK_DIR }, \
	{ "heartbeat-timeout", required_argument, NULL, EVICT_OPTION_HEARTBEAT_TIMEOUT }, \
	{ "start-timeout", required_argument, NULL, EVICT_OPTION_START_TIMEOUT }
/* clang-format on */

/* Their lines of --help, but for --evicted-exit, whose default is the program's. */
extern const char evict_options_help[];

struct evict_options evict_options_default(void);

/* Take one option, and keep VALUE. Returns 0, or -EINVAL after logging what is wrong with it. */
int evict_option_parse(struct evict_options *options, int option, const char *value);

/* After the last option. Returns 0, or -EINVAL after logging which ones do not go together. */
int evict_options_check(const struct evict_options *options);

/* The value of the option --NAME as a whole number. Returns 0, or -EINVAL after logging. */
int evict_option_number(const char *name, const char *value, int min, int max, int *number);
