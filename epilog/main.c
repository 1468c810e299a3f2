#include "cleanup/departure.h"
#include "cleanup/reaper.h"
#include "cleanup/scope.h"
#include "cleanup/settle.h"
#include "hook/hook.h"

static void clean_up(struct pass *pass, struct job *job)
{
	departure_run(pass, job);
	settle_after_job(pass);
	reaper_wake(pass);
	if (pass->site->config_valid)
		age_scope_start(pass);
}

int main(int argc, char *argv[])
{
	static const struct hook epilog = {
		.program = "tidynode-epilog",
		.name = "epilog",
		.purpose =
			"Clean this node up after a Slurm job, and drain it with a reason if that fails.",
		.moment = CONFIG_WHEN_EPILOG,
		.work = clean_up,
	};

	return (int)hook_main(&epilog, argc, argv);
}
