/*
 * Slurm's host lists, such as "gpu[01-16],fat1", read without libslurm. For the configuration, an
 * item may also hold * and ?, or be a POSIX extended regular expression between slashes. An item
 * after ! takes its names out of the other items', or out of all names if there is no other.
 */
#pragma once

#include <stdint.h>

/*
 * Whether HOSTLIST holds NAME. NULL holds every name. Pure. Returns 1, 0, or -EINVAL for a list
 * that cannot be read, whatever NAME is.
 */
int hostlist_holds(const char *hostlist, const char *name);

/*
 * How many names come before NAME in HOSTLIST, which is as Slurm prints a job's nodes: each item
 * has at most one pair of brackets, at its end. Pure. Returns that, -ENOENT or -EINVAL.
 */
int64_t hostlist_place(const char *hostlist, const char *name);
