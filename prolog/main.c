#include "epilog/hook.h"
#include "epilog/reaper.h"
#include "prolog/prolog.h"

int main(int argc, char *argv[])
{
	struct hook hook = {
		.program = "tidynode-prolog",
		.purpose = "Record a Slurm job on this node, make its folders and check the node.",
		.caller = RUN_PROLOG,
	};

	hook_begin(&hook, argc, argv);
	prolog_run(&hook.run, &hook.job);
	/* The scratch folder of an earlier run of a requeued job may have gone to the trash. */
	reaper_wake(&hook.run);
	return (int)hook_end(&hook);
}
