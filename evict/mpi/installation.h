/* The MPI installation: where it is, and of which kind. */
#pragma once

#include <limits.h>
#include <stddef.h>

enum mpi_kind {
	MPI_UNKNOWN,
	MPI_OPEN_MPI_4,
	MPI_OPEN_MPI_5,
	MPI_MPICH,
};

struct installation {
	char mpirun[PATH_MAX];
	char prefix[PATH_MAX]; /* the folder that holds bin and lib */
	enum mpi_kind kind;
};

/*
 * NAMED is the installation's folder or its mpirun; if NULL or empty, PATH is searched. Returns 0
 * or -errno.
 */
int installation_find(struct installation *installation, const char *named);

/* Set the kind by running `mpirun --version`, whose output lands in VERSION. */
void installation_identify(struct installation *installation, char *version, size_t size);

/* The kind that prints VERSION. */
enum mpi_kind installation_kind(const char *version);

const char *installation_kind_name(enum mpi_kind kind);
