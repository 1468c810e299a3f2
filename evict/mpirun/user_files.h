/* The user's files that tidynode-mpirun copies: the executable, and the logs. */
#pragma once

#include <limits.h>

/*
 * The ranks run a copy, so that the original can be rebuilt under a running job. The copy lies
 * beside the original, so that $ORIGIN and a script's own folder mean the same.
 */
struct executable {
	char path[PATH_MAX]; /* absolute */
	char copy[PATH_MAX];
};

/*
 * Find NAME: a bare one in the current folder, or else on PATH. JOB goes into the copy's name.
 * Returns 0, -ENOEXEC for a file that cannot be executed, or -errno for a missing one.
 */
int executable_find(struct executable *executable, const char *name, const char *job);

/* Make the copy, unless the user cannot write there, and so cannot rebuild. Returns 0 or -errno. */
int executable_make_copy(const struct executable *executable);

/* Gives up on a stalled file server after a second. */
void executable_remove_copy(const struct executable *executable);

/* The copy if this host sees one, or else the original. */
const char *executable_to_run(const struct executable *executable);

/*
 * Copy the current folder's files that end in "out" or "err" to a new folder there,
 * PREFIX.YYYYmmddHHMMSS.log. Carries on past a failure. Returns 0 or the first -errno.
 */
int logs_copy(const char *prefix);
