/*
 * The gpu check's memory of Xids. Nothing in NVML shows that a GPU has been reset, so each stands
 * until a reboot, or until root clears it.
 */
#pragma once

#include "check/log_cursor.h"
#include "gpu/gpu.h"

/*
 * Take the kernel's new messages from CURSOR, whose record is BEFORE, and fail the probe for the
 * Xids that stand. Sets *REPORTED to the GPUs that the failure names. Returns 0, or -errno if the
 * log cannot be read.
 */
int gpu_xids_check(struct log_cursor *cursor, const struct record *before, const struct gpus *gpus,
		   uint64_t *reported);
