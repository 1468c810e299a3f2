/* What the Prolog and the Epilog have in common, from the command line to the exit code. */
#pragma once

#include "cleanup/run.h"

enum hook_exit {
	HOOK_OK = 0,
	HOOK_FAULT = 1, /* the node is drained, by us or else by Slurm */
	HOOK_MISUSE = 2,
};

/* Set the first three members and zero the rest. */
struct hook {
	const char *program;
	const char *purpose;
	enum run_caller caller;

	struct job job; /* as Slurm's environment describes it */
	struct settings settings;
	struct run run;
	struct deadline end; /* the run's own deadline is earlier, to leave time for a drain */
};

/* Read the arguments, the job and the settings. Exits if there is nothing to do or that fails. */
void hook_begin(struct hook *hook, int argc, char *argv[]);

/* Run the health checks, drain the node if there is a fault, report, and free everything. */
enum hook_exit hook_end(struct hook *hook);
