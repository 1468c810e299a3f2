#include "epilog/age.h"
#include "epilog/epilog.h"
#include "epilog/hook.h"
#include "epilog/reaper.h"
#include "epilog/retry.h"

int main(int argc, char *argv[])
{
	struct hook hook = {
		.program = "tidynode-epilog",
		.purpose =
			"Clean this node up after a Slurm job, and drain it with a reason if that fails.",
		.caller = RUN_EPILOG,
	};

	hook_begin(&hook, argc, argv);
	epilog_run(&hook.run, &hook.job);
	retry_after_job(&hook.run, &hook.job);
	reaper_wake(&hook.run);
	age_start(&hook.run);
	return (int)hook_end(&hook);
}
