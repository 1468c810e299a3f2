/* --checkpoint-file: a child that watches the file, as a look at it may hang with its server. */
#pragma once

#include <sys/types.h>

/*
 * Start a child that exits 0 once the file at PATTERN, where %r is RANK, has changed and no process
 * on this host has it open for writing. Returns its pid after its first look, or -errno.
 */
pid_t watcher_start(const char *pattern, int rank);
