/* A member that does not lead: it takes the leader's word, and its place if it has to. */
#pragma once

#include "evict/gang/member.h"

void follower_step(struct member *member);
