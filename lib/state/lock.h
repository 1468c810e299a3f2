/*
 * Named locks between the programs on one node. A lock belongs to the process that took it: its
 * children never hold it, so one that is stuck on a dead mount blocks nobody. For the same reason a
 * process must not take one name twice.
 */
#pragma once

#include "sys/deadline.h"
#include "sys/text.h"

/* To avoid deadlock, take a job's lock first, and then at most one of the other two at a time. */
#define LOCK_JOB(id) TEXT("job.%u", (id))
#define LOCK_USER(uid) TEXT("user.%u", (uid))
#define LOCK_IDLE "idle"

enum lock_mode {
	LOCK_SHARED,
	LOCK_EXCLUSIVE,
};

/*
 * Returns a descriptor that holds the lock until it is closed, -ETIMEDOUT, or -errno. With a
 * deadline that has passed, such as deadline_in(0), it tries once.
 */
int lock_take(const char *name, enum lock_mode mode, struct deadline deadline);

/* Whether another process holds NAME. The caller must not. */
bool lock_is_held(const char *name);

/* Remove the file of an exclusive lock that the caller holds and is about to close. */
void lock_remove(const char *name);
