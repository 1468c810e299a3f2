/*
 * Which GPU Slurm means by a number in SLURM_JOB_GPUS. That need not be NVML's number for it, nor
 * the one in the name of its file. All of this is pure.
 */
#pragma once

#include "gpu/gpu.h"
#include "slurm/gres.h"

struct gpu_numbering {
	uint64_t managed; /* the GPUs that Slurm may give to a job */
	size_t count;	  /* 0 if Slurm's numbers cannot be followed */
	uint8_t index_of[GPUS_MAX];
};

void gpu_numbering_make(struct gpu_numbering *numbering, const struct gpus *gpus,
			const struct gres_gpus *gres);

/* The GPUs that the set of Slurm's NUMBERS may stand for. If in doubt, that is all of Slurm's. */
uint64_t gpu_numbering_resolve(const struct gpu_numbering *numbering, uint64_t numbers);
