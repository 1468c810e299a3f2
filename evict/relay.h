/*
 * The output of a pbsdsh task goes to a program in the job script's session, which dies of PBS's
 * SIGTERM. An application that then prints while it saves would die of SIGPIPE. So it writes to
 * pipes instead, and a child passes on what it can and drops the rest.
 */
#pragma once

#include "sys/child.h"

/* Put a relay behind the caller's standard output and error. Returns 0 or -errno. */
int relay_start(struct child *relay);

/* If RELAY runs, close both streams, and give it a moment to pass on what is left. */
void relay_finish(struct child *relay);
