#include "cleanup/arrival.h"
#include "cleanup/reaper.h"
#include "hook/hook.h"

static void set_job_up(struct pass *pass, struct job *job)
{
	arrival_run(pass, job);
	/* For the scratch folder of an earlier run of a requeued job. */
	reaper_wake(pass);
}

int main(int argc, char *argv[])
{
	static const struct hook prolog = {
		.program = "tidynode-prolog",
		.name = "prolog",
		.purpose = "Record a Slurm job on this node, make its folders and check the node.",
		.moment = CONFIG_WHEN_PROLOG,
		.work = set_job_up,
	};

	return (int)hook_main(&prolog, argc, argv);
}
