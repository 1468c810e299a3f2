/*
 * A trash is a folder that holds discarded job folders until the reaper removes them. It is root's,
 * with mode 0700, so the sweeps by owner and by age pass it over, and only root can have put it
 * where it is (see sys/safe_dir.h). Failures are -errno.
 */
#pragma once

#include "sys/array.h"
#include "sys/safe_dir.h"

#define TRASH_NAME ".tidynode-trash"

/* Returns 0 if DIR is a trash as described above, or -EPERM. */
int trash_verify(const struct safe_dir *dir);

/* Open the trash at PATH and add its entries to NAMES. A missing trash has none. */
int trash_list(const char *path, struct safe_dir *trash, struct strings *names);

/* How many entries the trash at PATH holds. */
int trash_count(const char *path);

/* Each trash that has been used is stored, so that the reaper finds it whatever is configured. */
int trash_remember(const char *path);

/* -EBADMSG means that a record is damaged. PATHS then has the others. */
int trash_list_remembered(struct strings *paths);
void trash_forget_damaged(void);
