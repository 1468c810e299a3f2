/* What a slot needs before it joins the others. */
#pragma once

#include "evict/mpi/slot.h"

/*
 * Fill in the first part of SLOT from its request. Returns 0, and then prepare_undo() is due; or an
 * exit code, after logging what is wrong.
 */
int prepare_slot(struct slot *slot);
void prepare_undo(const struct slot *slot);
