/* A step's gang and the gang of the batch script above it are evicted together. */
#pragma once

#include "evict/gang/member.h"

/* For the leader: pass an eviction up or down. */
void nest_step(struct member *member);

/* Whether the outer supervisor has yet to stop its script. Until then nobody here may exit. */
bool nest_is_pending(const struct member *member);
