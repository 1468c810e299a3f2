/* The one member that reads every member's file, and tells the rest what it has found. */
#pragma once

#include "evict/gang/member.h"

/* Lead in the term that MEMBER->leader names. Returns 0 or -ENOMEM. */
int leader_begin(struct member *member);

/* Read some of the members' files, and after the last act on what they say. */
void leader_step(struct member *member);

/* Whether a round through the files is under way. */
bool leader_is_busy(const struct member *member);

void leader_end(struct member *member);
