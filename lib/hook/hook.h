/* What the Prolog and the Epilog have in common, from the command line to the exit code. */
#pragma once

#include "cleanup/pass.h"

enum hook_exit {
	HOOK_OK = 0,
	HOOK_FAULT = 1, /* the node is drained, by us or else by Slurm */
	HOOK_MISUSE = 2,
};

struct hook {
	const char *program;
	const char *name; /* in events */
	const char *purpose;
	enum config_when moment; /* of its health checks */
	void (*work)(struct pass *pass, struct job *job);
};

enum hook_exit hook_main(const struct hook *hook, int argc, char *argv[]);
