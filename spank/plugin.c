/*
 * spank_tidynode.so: SPANK's callbacks, in the order in which Slurm makes them.
 *
 * On a compute node, only task_init returns a failure to Slurm. If an earlier callback did, Slurm
 * would drain the node or report the job as completed, and the user would see no message. So the
 * earlier callbacks keep the reason in step.failure.
 */
#include <slurm/spank.h>

#include "spank/evict_wrapper.h"
#include "spank/step_folders.h"
#include "sys/log.h"

SPANK_PLUGIN(tidynode, 1)

#define CALLBACK(name)                                                \
	int slurm_spank_##name(spank_t spank __attribute__((unused)), \
			       int argc __attribute__((unused)),      \
			       char **argv __attribute__((unused)))

static struct job_step step;

static bool is_first_task_on_node(spank_t spank)
{
	int task = 0;

	return spank_get_item(spank, S_TASK_ID, &task) == ESPANK_SUCCESS && task == 0;
}

static int set_up_task(spank_t spank)
{
	if (step_folders_redirect_output(&step) < 0)
		return -1;
	if (is_first_task_on_node(spank))
		step_folders_warn(&step);
	return evict_wrapper_insert(&step, spank);
}

CALLBACK(init)
{
	return plugin_options_register(spank);
}

CALLBACK(init_post_opt)
{
	if (!spank_remote(spank))
		return evict_wrapper_check_options() < 0 ? -1
							 : plugin_options_pass_to_prolog(spank);
	if (job_step_load(&step, spank) < 0 || step_folders_set_up_scratch(&step, spank) < 0 ||
	    step_folders_enter_in_stepd(&step) < 0)
		slurm_error("tidynode: %s", step.failure);
	return 0;
}

CALLBACK(local_user_init)
{
	return evict_wrapper_validate(spank);
}

CALLBACK(user_init)
{
	if (!step.failure[0] && step_folders_redirect_labelled_output(&step, spank) < 0)
		slurm_error("tidynode: %s", step.failure);
	return 0;
}

CALLBACK(task_init_privileged)
{
	if (!step.failure[0] && step_folders_enter_in_task(&step) < 0)
		slurm_error("tidynode: %s", step.failure);
	return 0;
}

CALLBACK(task_init)
{
	log_setup("tidynode", LOG_TO_STDERR, LOG_LEVEL_WARNING);
	if (!step.failure[0] && set_up_task(spank) == 0)
		return 0;

	log_error("the job cannot run on %s: %s",
		  ESCAPED(job_step_getenv(spank, "SLURMD_NODENAME") ?: "this node"), step.failure);
	return -1;
}
