/* Slurm's host lists, for the rest of lib/slurm. libslurm may exit: call this in a child. */
#pragma once

/* Returns 1 if HOSTLIST holds NAME, 0 if not, -EINVAL or -ELIBACC. */
int hostlist_holds(const char *hostlist, const char *name);
