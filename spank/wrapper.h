/* Have Slurm run tidynode-evict in place of a task's program, as its release allows. */
#pragma once

#include <limits.h>
#include <slurm/spank.h>
#include <stdbool.h>

#include "sys/text.h"

enum {
	WRAPPER_MAX_ARGUMENTS = 16
};

/* Starts zeroed, but for the program. */
struct wrapper {
	char *program;
	size_t count;
	size_t used; /* of the text */
	bool overflowed;
	const char *arguments[WRAPPER_MAX_ARGUMENTS];
	char text[2 * PATH_MAX];
};

void wrapper_add(struct wrapper *wrapper, const char *format, ...) printf_like(2);

/* In a task: its program and arguments are to follow WRAPPER's. Returns 0 or -errno. */
int wrapper_install(const struct wrapper *wrapper, spank_t spank);

/* In srun: whether that will work for the step that it is about to start. */
bool wrapper_fits(spank_t spank);
