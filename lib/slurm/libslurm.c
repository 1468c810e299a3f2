#include "slurm/libslurm.h"

#include <errno.h>

const char *libslurm_load(void)
{
	/* RTLD_GLOBAL, because Slurm's own plugins need the library's symbols. */
	return dlopen(LIBSLURM_SONAME, RTLD_LAZY | RTLD_GLOBAL) ? NULL : dlerror();
}

int libslurm_hostlist_holds(const char *hostlist, const char *name)
{
	if (libslurm_load())
		return -ELIBACC;

	/* hostlist_t is the pointer up to 23.02, and the struct from 23.11. */
	void *hosts = LIBSLURM(slurm_hostlist_create)(hostlist);
	if (!hosts)
		return -EINVAL;

	int index = LIBSLURM(slurm_hostlist_find)(hosts, name);
	LIBSLURM(slurm_hostlist_destroy)(hosts);
	return index >= 0;
}
