/* The one message that says how the job ended, and the slot's exit code. */
#pragma once

#include "evict/mpi/slot.h"

/* Call between slot_end() and slot_leave(). Also counts the attempt. Returns the exit code. */
int closing_report(struct slot *slot);
