/*
 * A trash holds discarded job folders until the reaper removes them. It is root's, with mode 0700,
 * so the sweeps by owner and by age pass it over, and it lies in a trusted place (see place.h).
 */
#pragma once

#include <stdint.h>

#include "sweep/place.h"
#include "sweep/sweep.h"

#define TRASH_NAME ".tidynode-trash"

/* How many entries the trash at PATH holds (0 if it is missing), or -errno. */
int trash_count(const char *path);

/* Is told what came of one entry. All of it went if TALLY has no failures and no mounts left. */
typedef void trash_report(uint32_t job_id, const struct sweep_tally *tally, void *data);

/*
 * Remove each entry of the trash at PATH once, detaching mounts, and call REPORT after each.
 * Entries that arrive meanwhile may be missed. Returns how many entries stay, in whole or in
 * part, or -errno: -EPERM if PATH is not a trash.
 */
int trash_empty(const char *path, trash_report *report, void *data);

/* For job_folder.c. */

/* Open the trash in HOME. Results are as for place_enter(), or -EPERM if it is not a trash. */
int trash_open(const struct place *home, struct place *trash);

/* The same, making it first if need be. */
int trash_make(const struct place *home, struct place *trash);

/* Move NAME of PARENT_FD, which must still be the folder FD, into TRASH. Returns 0 or -errno. */
int trash_put(const struct place *trash, int parent_fd, const char *name, int fd, uint32_t job_id);
