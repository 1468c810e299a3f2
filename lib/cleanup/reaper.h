/* The one background process that empties the trashes, so that no hook waits for the disk. */
#pragma once

#include "cleanup/pass.h"
#include "sweep/job_folder.h"

/* In a worker: discard FOLDER, and note the trash that it went to. Returns 0 or -errno. */
int reaper_take(struct sweep *sweep, const struct job_folder *folder);

/* Start the reaper if something has come since it last looked, or it died at its work. */
void reaper_wake(struct pass *pass);

/* Start it on whatever is in any trash: what it failed to remove, or what a reboot left. */
void reaper_retry(struct pass *pass);

/* Whether it is at work, or about to be. */
bool reaper_is_busy(void);
