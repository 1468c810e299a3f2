#include "slurm/hostlist.h"

#include <errno.h>
#include <slurm/slurm.h>

int hostlist_holds(const char *hostlist, const char *name)
{
	/* hostlist_t is the pointer up to 23.02, and the struct from 23.11. */
	void *hosts = slurm_hostlist_create(hostlist);
	if (!hosts)
		return -EINVAL;

	int index = slurm_hostlist_find(hosts, name);
	slurm_hostlist_destroy(hosts);
	return index >= 0;
}
