/* Asking the driver. These calls may hang, as gpu.h says. */
#pragma once

#include "gpu/gpu.h"

/*
 * Each fills GPUS, which starts zeroed. ROOT is the prefix of /sys, "" except in tests. Returns 0,
 * also if single GPUs have errors, or -errno and sets the error of GPUS.
 */
int nvidia_read(struct gpus *gpus, const char *root, unsigned topics);
int amd_read(struct gpus *gpus, const char *root, unsigned topics);

static inline int gpus_read(struct gpus *gpus, enum gpu_vendor vendor, const char *root,
			    unsigned topics)
{
	*gpus = (struct gpus){ .vendor = vendor };
	return vendor == GPU_AMD ? amd_read(gpus, root, topics) : nvidia_read(gpus, root, topics);
}

/*
 * Put SETTINGS of the GPU at INDEX back to their defaults, after nvidia_read() in the same process.
 * Only cleanup/destroy.c calls this. Returns 0, or -EIO and sets the error of GPUS.
 */
int nvidia_restore_defaults(struct gpus *gpus, size_t index, unsigned settings);
