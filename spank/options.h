/* The options of srun, sbatch and salloc. Slurm carries them to the nodes and to inner steps. */
#pragma once

#include <limits.h>
#include <slurm/spank.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	OPTION_NOT_GIVEN = -1,
	OPTION_NO_SIGNAL = 0, /* --checkpoint-signal=none */
};

struct options {
	int signal;
	int64_t timeout_ms;
	char lock_dir[PATH_MAX]; /* or "" */
	int64_t keep_ms;	 /* INT64_MAX for as long as is allowed */
	bool opt_out;
};

/* Returns 0, or -1 after logging. */
int options_register(spank_t spank);

/* Complete from init_post_opt on. */
const struct options *options_given(void);

bool options_want_checkpoints(const struct options *options);

/* At submission: pass on what the Prolog needs to know. Returns 0, or -1 after logging. */
int options_tell_prolog(spank_t spank);
