/* Getting into a gang: rank 0 founds the attempt, and the rest find it. */
#pragma once

#include "evict/gang/member.h"

/* Try once. Sets the view's token on success, and "alone" if there is no use in trying again. */
void join_step(struct member *member);
