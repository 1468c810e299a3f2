/* Probes that outlived SIGKILL. While one lives, its check is not started again. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Returns 0 or -errno. */
int stuck_remember(const char *cause, pid_t pid);

/* The pid of the stuck probe of CAUSE, or 0 if there is none or it has ended since. */
pid_t stuck_find(const char *cause);
