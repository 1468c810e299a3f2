/*
 * spank_tidynode.so: SPANK's callbacks, in the order in which Slurm makes them.
 *
 * On a node only task_init reports a failure. From an earlier callback it would drain the node or
 * pass as success, and the user's standard error is not open yet.
 */
#include <slurm/spank.h>

#include "spank/checkpoint.h"
#include "spank/isolation.h"
#include "spank/paths.h"
#include "spank/scratch.h"
#include "sys/log.h"

SPANK_PLUGIN(tidynode, 1)

#define CALLBACK(name)                                                \
	int slurm_spank_##name(spank_t spank __attribute__((unused)), \
			       int argc __attribute__((unused)),      \
			       char **argv __attribute__((unused)))

static struct step step;

static int set_up_step(spank_t spank)
{
	if (step_load(&step, spank) < 0 || scratch_announce(&step, spank) < 0 ||
	    scratch_keep(&step) < 0)
		return -1;
	return step_is_private(&step) ? isolation_enter_step(&step) : 0;
}

static void warn_once_per_node(spank_t spank)
{
	int task = 0;

	if (spank_get_item(spank, S_TASK_ID, &task) != ESPANK_SUCCESS || task != 0)
		return;
	scratch_warn(&step);
	if (step_is_private(&step))
		paths_warn(&step);
}

static int set_up_task(spank_t spank)
{
	if (step_is_private(&step) && paths_rescue_output(&step) < 0)
		return -1;
	warn_once_per_node(spank);
	return checkpoint_wrap(&step, spank);
}

CALLBACK(init)
{
	return options_register(spank);
}

CALLBACK(init_post_opt)
{
	if (!spank_remote(spank))
		return options_tell_prolog(spank);
	if (set_up_step(spank) < 0)
		slurm_error("tidynode: %s", step.failure);
	return 0;
}

CALLBACK(local_user_init)
{
	return checkpoint_vet_launch(spank);
}

CALLBACK(user_init)
{
	if (!step.failure[0] && step_is_private(&step) &&
	    paths_rescue_labelled_output(&step, spank) < 0)
		slurm_error("tidynode: %s", step.failure);
	return 0;
}

CALLBACK(task_init_privileged)
{
	if (!step.failure[0] && step_is_private(&step) && isolation_enter_task(&step) < 0)
		slurm_error("tidynode: %s", step.failure);
	return 0;
}

CALLBACK(task_init)
{
	log_setup("tidynode", LOG_TO_STDERR, LOG_LEVEL_WARNING);
	if (!step.failure[0] && set_up_task(spank) == 0)
		return 0;

	log_error("the job cannot run on %s: %s",
		  ESCAPED(step_getenv(spank, "SLURMD_NODENAME") ?: "this node"), step.failure);
	return -1;
}
