/* Starting tidynode's programs from inside Slurm's, which have threads and so must not fork. */
#pragma once

#include "sys/deadline.h"

/*
 * Run ARGV[0], a full path, with the caller's standard streams. Returns its wait status,
 * -ETIMEDOUT after killing it, or -errno.
 */
int program_run(char *const argv[], char *const environment[], struct deadline deadline);
