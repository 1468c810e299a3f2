/* The variables that mpirun, the daemons and the ranks inherit. Each returns 0 or -errno. */
#pragma once

#include <stdint.h>

#include "evict/mpi/installation.h"

/* Supply what HTCondor leaves out and MPI needs: a HOME and a PATH. */
int environment_complete(void);

/* Put INSTALLATION's bin and lib folders on the paths. */
int environment_add_installation(const struct installation *installation);

/* Make FOLDERS, if not NULL, the start of the path in VARIABLE. */
int environment_prepend(const char *variable, const char *folders);

/* Set VARIABLE, or unset it if VALUE is NULL. */
int environment_set(const char *variable, const char *value);
int environment_set_number(const char *variable, int64_t number);
