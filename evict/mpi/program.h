/*
 * The user's executable. The ranks run a copy, so that it can be rebuilt under a running job. The
 * copy lies beside the original, where $ORIGIN and a script's own folder mean the same.
 */
#pragma once

#include <limits.h>

struct program {
	char path[PATH_MAX]; /* absolute */
	char copy[PATH_MAX];
};

/* Look for an executable NAME on PATH. Returns 0 or -ENOENT. */
int program_search(char path[static PATH_MAX], const char *name);

/*
 * Find NAME; a bare one in the current folder, or else on PATH. JOB goes into the copy's name.
 * Returns 0, -ENOEXEC for a file that cannot be executed, or -errno for a missing one.
 */
int program_find(struct program *program, const char *name, const char *job);

/* Make the copy, unless the user cannot write there, and so cannot rebuild. Returns 0 or -errno. */
int program_make_copy(const struct program *program);

/* It gives a stalled file server up after a second. */
void program_remove_copy(const struct program *program);

/* The copy if this host sees one, or else the original. */
const char *program_to_run(const struct program *program);
