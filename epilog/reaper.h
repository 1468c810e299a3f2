/* The one background process that empties the trashes, so that no hook waits for the disk. */
#pragma once

#include "cleanup/run.h"

/* Start the reaper if something has come since it last looked, or it died at its work. */
void reaper_wake(struct run *run);

/* Start it on whatever is in any trash: what it failed to remove, or what a reboot left. */
void reaper_retry(struct run *run);

/* Whether it is at work, or about to be. */
bool reaper_is_busy(void);
