/*
 * libslurm, for the rest of lib/slurm. It is loaded only in the child that needs it: a healthy
 * hook makes no call and need not pay for it, and an upgrade of Slurm that takes the library away
 * does not keep a hook from starting.
 */
#pragma once

#include <dlfcn.h>
#include <slurm/slurm.h>

/* Load the release that we were built for. Returns NULL, or why it cannot. */
static inline const char *library_load(void)
{
	/* Slurm's own plugins look for its symbols. */
	return dlopen(LIBSLURM_SONAME, RTLD_LAZY | RTLD_GLOBAL) ? NULL : dlerror();
}

/* After that, the function NAME. */
#define LIBSLURM(name) ((__typeof__(name) *)dlsym(RTLD_DEFAULT, #name))
