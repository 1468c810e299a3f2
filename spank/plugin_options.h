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

struct plugin_options {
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
