#include "slurm/hostlist.h"

#include <errno.h>

#include "slurm/library.h"

int hostlist_holds(const char *hostlist, const char *name)
{
	if (library_load())
		return -ELIBACC;

	/* hostlist_t is the pointer up to 23.02, and the struct from 23.11. */
	void *hosts = LIBSLURM(slurm_hostlist_create)(hostlist);
	if (!hosts)
		return -EINVAL;

	int index = LIBSLURM(slurm_hostlist_find)(hosts, name);
	LIBSLURM(slurm_hostlist_destroy)(hosts);
	return index >= 0;
}
