/* The MPI installation: where it is, of which kind, and the environment that it needs. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

enum mpi_kind {
	MPI_UNKNOWN,
	MPI_OPEN_MPI_4,
	MPI_OPEN_MPI_5,
	MPI_OPEN_MPI_6, /* or later */
	MPI_MPICH,
};

struct installation {
	char mpirun[PATH_MAX];
	char prefix[PATH_MAX]; /* the folder that holds bin and lib */
	enum mpi_kind kind;
	bool uses_ucx; /* known of MPICH alone */
};

/*
 * NAMED is the installation's folder or its mpirun; if it is NULL or empty, PATH is searched.
 * Returns 0 or -errno.
 */
int installation_find(struct installation *installation, const char *named);

/* Set the kind and uses_ucx by running `mpirun --version`, whose output lands in VERSION. */
void installation_identify(struct installation *installation, char *version, size_t size);

/* The kind that prints VERSION. */
enum mpi_kind installation_kind(const char *version);

const char *installation_kind_name(enum mpi_kind kind);

/* The functions below change this process's environment. Each returns 0 or -errno. */

/* Put INSTALLATION's bin and lib folders on the paths. */
int environment_add_installation(const struct installation *installation);

/* Set HOME and PATH if they are missing: MPI needs them, and a scheduler may leave them out. */
int environment_complete(void);

/* Make FOLDERS, unless that is NULL or empty, the start of the path in VARIABLE. */
int environment_prepend(const char *variable, const char *folders);

/* Set VARIABLE, or unset it if VALUE is NULL. */
int environment_set(const char *variable, const char *value);
