#include "evict/mpi/installation.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "evict/mpi/program.h"
#include "sys/child.h"
#include "sys/text.h"

enum {
	VERSION_QUERY_MS = 20000
};

static int find_mpirun(char path[static PATH_MAX], const char *named)
{
	struct stat status;

	if (!named || !*named)
		return program_search(path, "mpirun");
	if (stat(named, &status) < 0)
		return -errno;
	return text_format(path, PATH_MAX, "%s%s", named,
			   S_ISDIR(status.st_mode) ? "/bin/mpirun" : "");
}

int installation_find(struct installation *installation, const char *named)
{
	char found[PATH_MAX];

	int rc = find_mpirun(found, named);
	if (rc < 0)
		return rc;
	if (access(found, X_OK) < 0)
		return -errno;

	/* Only the folder is resolved: mpirun is often a link that acts by its name. */
	const char *name = basename(found);
	char bin[PATH_MAX];
	if (!realpath(name == found ? "." : dirname(found), bin))
		return -errno;

	rc = text_format(installation->mpirun, PATH_MAX, "%s/%s", bin, name);
	return rc < 0 ? rc : text_copy(installation->prefix, PATH_MAX, dirname(bin));
}

enum mpi_kind installation_kind(const char *version)
{
	if (strstr(version, "HYDRA"))
		return MPI_MPICH;

	const char *name = strstr(version, "(Open MPI) ") ?: strstr(version, "(OpenRTE) ");
	long major = name ? strtol(strchr(name, ')') + 1, NULL, 10) : 0;
	if (major < 4)
		return MPI_UNKNOWN;
	return major == 4 ? MPI_OPEN_MPI_4 : MPI_OPEN_MPI_5;
}

void installation_identify(struct installation *installation, char *version, size_t size)
{
	char *argv[] = { installation->mpirun, "--version", NULL };

	(void)child_run_program(argv, environ, deadline_in(VERSION_QUERY_MS), version, size);
	installation->kind = installation_kind(version);
}

const char *installation_kind_name(enum mpi_kind kind)
{
	static const char *const names[] = {
		[MPI_UNKNOWN] = "an unknown MPI",
		[MPI_OPEN_MPI_4] = "Open MPI 4",
		[MPI_OPEN_MPI_5] = "Open MPI 5",
		[MPI_MPICH] = "MPICH",
	};

	return names[kind];
}
