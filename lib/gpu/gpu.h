/*
 * What the driver says about the node's GPUs. A sick GPU can hang any of these calls, so they are
 * made in a child under a deadline. The structs hold no pointers, and can lie in shared memory.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "sys/text.h"

enum {
	GPUS_MAX = 64, /* so that a set of GPUs is a uint64_t */
	GPU_ADDRESS_MAX = 20,
	GPU_TEXT_MAX = 96,
};

#define GPU_BIT(index) (UINT64_C(1) << (index))
#define GPU_OFF_THE_BUS "is off the bus"
#define AMD_COMPUTE_FILE "/dev/kfd" /* one file for all of a node's AMD GPUs */

enum gpu_vendor {
	GPU_NVIDIA,
	GPU_AMD,
};

/* What to ask for. What is not asked for, or not known to this kind of GPU, is 0. */
enum gpu_topic {
	GPU_ECC = 1 << 0,
	GPU_REMAPPING = 1 << 1,
	GPU_SLOWDOWN = 1 << 2,
	GPU_NVLINK = 1 << 3,
	GPU_PCIE = 1 << 4,
	GPU_XID = 1 << 5,
	GPU_MEMORY = 1 << 6,
};

enum gpu_setting {
	GPU_COMPUTE_MODE = 1 << 0,
	GPU_CLOCKS = 1 << 1,
	GPU_POWER_LIMIT = 1 << 2,
};

enum gpu_remedy {
	GPU_NEEDS_NOTHING,
	GPU_NEEDS_RESET,
	GPU_NEEDS_REBOOT,
};

enum gpu_slowdown {
	GPU_FULL_SPEED,
	GPU_SLOWED,
	GPU_SLOWED_BY_HEAT,
	GPU_SLOWED_BY_POWER,
};

struct gpu {
	char address[GPU_ADDRESS_MAX]; /* "0000:4e:00.0", or "" if that is not known */
	char file[GPU_TEXT_MAX];       /* "/dev/nvidia3" or "/dev/dri/renderD131"; likewise */
	unsigned minor;		       /* the number in that name */
	unsigned model;
	bool partitioned;	  /* by MIG or the like, so that Slurm counts its parts */
	char error[GPU_TEXT_MAX]; /* how it failed to answer, as in GPU_OFF_THE_BUS; or "" */

	enum gpu_remedy remedy; /* that the error calls for, or that the driver asks for */
	uint64_t uncorrectable_errors;
	bool remapping_pending;
	bool remapping_failed;
	enum gpu_slowdown slowdown;
	unsigned nvlinks_up;
	unsigned pcie_width;
	unsigned pcie_max_width; /* of the GPU or of its slot, whichever is less */
	uint64_t memory_used;
	uint64_t memory_total;
};

struct gpus {
	enum gpu_vendor vendor;
	size_t count;
	size_t answered;	    /* if the reader hangs, this is the index of the GPU at fault */
	struct gpu items[GPUS_MAX]; /* in the order of their bus ids, as nvidia-smi numbers them */
	char error[TEXT_MAX];
};

/* "GPU 3 (0000:4e:00.0)". The buffer lives to the end of the enclosing block. */
#define GPU_NAME(gpus, index) gpu_name((char[TEXT_MAX]){ 0 }, (gpus), (index))
char *gpu_name(char buffer[static TEXT_MAX], const struct gpus *gpus, size_t index);

/* Whatever RC says of the child that read GPUS, as one line with the remedy. Returns TEXT. */
char *gpus_explain(const struct gpus *gpus, int rc, char text[static TEXT_MAX]);
