/*
 * The options that the plugin adds to srun, sbatch and salloc. Slurm passes them on to the nodes,
 * and to the steps that a job starts.
 */
#pragma once

#include <limits.h>
#include <slurm/spank.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	PLUGIN_OPTION_NOT_GIVEN = -1,
	PLUGIN_OPTION_NO_SIGNAL = 0, /* --checkpoint-signal=none */
};

enum {
	PLUGIN_EVICT_OPTIONS_MAX = 16
};

/* An option that the plugin only passes on to tidynode-evict. */
struct plugin_evict_option {
	const char *name; /* tidynode-evict's; NULL if it was not given */
	char *value;	  /* NULL for a flag */
};

struct plugin_options {
	bool checkpoint; /* --checkpoint, or an option that implies it */
	struct plugin_evict_option for_evict[PLUGIN_EVICT_OPTIONS_MAX];
	int signal;
	int64_t timeout_ms;
	char lock_dir[PATH_MAX]; /* or "" */
	int64_t keep_ms;	 /* INT64_MAX for as long as is allowed */
	bool no_private_tmp;
};

/* Add the options to Slurm's. Returns 0, or -1 after logging. */
int plugin_options_register(spank_t spank);

/* The values that the user gave. They are complete once Slurm calls init_post_opt. */
const struct plugin_options *plugin_options_given(void);

bool plugin_options_want_checkpoints(const struct plugin_options *options);

/* At submission: put the options in the Prolog's environment. Returns 0, or -1 after logging. */
int plugin_options_pass_to_prolog(spank_t spank);
