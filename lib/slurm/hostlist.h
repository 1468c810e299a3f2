/* Slurm's host lists, such as "gpu[01-16],fat1", read without libslurm. */
#pragma once

/*
 * Whether HOSTLIST holds NAME. NULL holds every name. Pure. Returns 1, 0, or -EINVAL for a list
 * that Slurm could not read, whatever NAME is.
 */
int hostlist_holds(const char *hostlist, const char *name);
