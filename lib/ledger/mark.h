/* Facts that are either so or not, until the next reboot. Each is an empty file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "sys/text.h"

#define MARK_MATCHED "matched" /* every job that the controller had here was in the ledger */
#define MARK_BUSY "busy"       /* a job has started since the node was last found idle */
#define MARK_TRASH "trash"     /* the reaper has something new to do */
#define MARK_REAPING "reaping" /* it has begun a round and not ended it */
#define MARK_AGED "aged"       /* the age scope has run */
/* A job of this user has started since they were last found absent. */
#define MARK_USER(uid) TEXT("user.%u", (uid))

/* Set NAME, or renew its time. Both return 0 or -errno. */
int mark_set(const char *name);
int mark_clear(const char *name);

bool mark_is_set(const char *name);

/* Whether NAME was set within the last DURATION_MS. */
bool mark_is_fresh(const char *name, int64_t duration_ms);
