#include "evict/mpirun/installation.h"

#include <errno.h>
#include <libgen.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sys/child.h"
#include "sys/file.h"
#include "sys/text.h"

enum {
	VERSION_QUERY_MS = 20000
};

static int find_mpirun(char path[static PATH_MAX], const char *named)
{
	struct stat status;

	if (!named || !*named)
		return file_search_path(path, getenv("PATH"), "mpirun");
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
	if (major == 4)
		return MPI_OPEN_MPI_4;
	return major == 5 ? MPI_OPEN_MPI_5 : MPI_OPEN_MPI_6;
}

void installation_identify(struct installation *installation, char *version, size_t size)
{
	char *argv[] = { installation->mpirun, "--version", NULL };

	(void)child_run_program(argv, environ, deadline_in(VERSION_QUERY_MS), version, size);
	installation->kind = installation_kind(version);
	installation->uses_ucx = strstr(version, "--with-device=ch4:ucx") != NULL;
}

const char *installation_kind_name(enum mpi_kind kind)
{
	static const char *const names[] = {
		[MPI_UNKNOWN] = "an unknown MPI",
		[MPI_OPEN_MPI_4] = "Open MPI 4",
		[MPI_OPEN_MPI_5] = "Open MPI 5",
		[MPI_OPEN_MPI_6] = "Open MPI 6 or later",
		[MPI_MPICH] = "MPICH",
	};

	return names[kind];
}

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value;
}

int environment_set(const char *variable, const char *value)
{
	return (value ? setenv(variable, value, 1) : unsetenv(variable)) < 0 ? -errno : 0;
}

/* Execute hosts often have no home folders, or no entry for the user. */
static int supply_home(void)
{
	const struct passwd *user = getpwuid(geteuid());
	char here[PATH_MAX];

	if (user && access(user->pw_dir, X_OK) == 0)
		return environment_set("HOME", user->pw_dir);
	return getcwd(here, sizeof(here)) ? environment_set("HOME", here) : -errno;
}

int environment_complete(void)
{
	int rc = is_set("HOME") ? 0 : supply_home();

	if (rc == 0 && !is_set("PATH"))
		rc = environment_set("PATH", "/usr/local/bin:/usr/bin:/bin");
	return rc;
}

int environment_prepend(const char *variable, const char *folders)
{
	if (!folders || !*folders)
		return 0;

	/* An empty element would put the current folder on the path. */
	const char *old = getenv(variable);
	if (!old || !*old)
		return environment_set(variable, folders);

	const char *rest = text_after(old, folders);
	if (rest && (*rest == ':' || *rest == '\0'))
		return 0;

	char *joined = NULL;
	if (asprintf(&joined, "%s:%s", folders, old) < 0)
		return -ENOMEM;

	int rc = environment_set(variable, joined);
	free(joined);
	return rc;
}

static int add_folder(const char *variable, const char *prefix, const char *name)
{
	char folder[PATH_MAX];

	if (text_format(folder, sizeof(folder), "%s/%s", prefix, name) < 0)
		return -ENAMETOOLONG;
	return access(folder, X_OK) == 0 ? environment_prepend(variable, folder) : 0;
}

int environment_add_installation(const struct installation *installation)
{
	const char *prefix = installation->prefix;

	/* The system's folders are searched anyway. In front, they would hide the user's own. */
	if (strcmp(prefix, "/usr") == 0 || strcmp(prefix, "/") == 0)
		return 0;

	int rc = add_folder("PATH", prefix, "bin");
	if (rc == 0)
		rc = add_folder("LD_LIBRARY_PATH", prefix, "lib");
	if (rc == 0)
		rc = add_folder("LD_LIBRARY_PATH", prefix, "lib64");
	return rc;
}
