/*
 * libslurm, for the rest of lib/slurm. It can exit or block, so use all of this only in a child.
 * It is loaded at run time for two reasons: a healthy hook makes no call and so saves the time, and
 * an upgrade of Slurm that removes the library does not keep a hook from starting.
 */
#pragma once

#include <dlfcn.h>
#include <slurm/slurm.h>

/* Load the release that tidynode was built for. Returns NULL, or why it cannot be loaded. */
const char *libslurm_load(void);

/* The function NAME of the loaded library. */
#define LIBSLURM(name) ((__typeof__(name) *)dlsym(RTLD_DEFAULT, #name))

/* Returns 1 if HOSTLIST holds NAME, 0 if not, -EINVAL for a bad list, or -ELIBACC. */
int libslurm_hostlist_holds(const char *hostlist, const char *name);
