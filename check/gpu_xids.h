/* The gpu check's memory of Xids, each of which stands until its GPU has been reset. */
#pragma once

#include "check/log_cursor.h"
#include "gpu/gpu.h"

/*
 * CURSOR and its record BEFORE were opened before GPUS was read, as far as that was possible. Take
 * in the kernel's new messages, and fail the probe for the Xids that stand. Sets *REPORTED to the
 * GPUs that the failure names. Returns 0, or -errno if the log cannot be read.
 */
int gpu_xids_check(struct log_cursor *cursor, const struct record *before, const struct gpus *gpus,
		   uint64_t *reported);
