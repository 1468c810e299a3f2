#include "gpu/numbering.h"

#include <string.h>

static uint64_t first_bits(size_t count)
{
	return count < GPUS_MAX ? GPU_BIT(count) - 1 : UINT64_MAX;
}

/* Returns whether each file is that of another GPU. */
static bool number_by_files(struct gpu_numbering *numbering, const struct gpus *gpus,
			    const struct strings *files)
{
	for (size_t number = 0; number < files->count; number++) {
		size_t index = 0;

		while (index < gpus->count &&
		       strcmp(gpus->items[index].file, files->items[number]) != 0)
			index++;
		if (index == gpus->count || (numbering->managed & GPU_BIT(index)))
			return false;
		numbering->managed |= GPU_BIT(index);
		numbering->index_of[numbering->count++] = (uint8_t)index;
	}
	return true;
}

/* Slurm sorts what it detects as NVML does. AMD's library has sorted by file and by bus id. */
static bool number_by_detection(struct gpu_numbering *numbering, const struct gpus *gpus)
{
	const struct gpu *previous = NULL;

	numbering->count = 0;
	for (size_t index = 0; index < gpus->count; index++) {
		const struct gpu *gpu = &gpus->items[index];
		if (!(numbering->managed & GPU_BIT(index)))
			continue;

		if (gpus->vendor == GPU_AMD && previous && gpu->minor < previous->minor)
			return false;
		numbering->index_of[numbering->count++] = (uint8_t)index;
		previous = gpu;
	}
	return true;
}

void gpu_numbering_make(struct gpu_numbering *numbering, const struct gpus *gpus,
			const struct gres_gpus *gres)
{
	*numbering = (struct gpu_numbering){ 0 };

	bool known = number_by_files(numbering, gpus, &gres->files);
	if (!known || !numbering->managed)
		numbering->managed = first_bits(gpus->count);
	if (known && gres->autodetect)
		known = number_by_detection(numbering, gpus);
	for (size_t index = 0; index < gpus->count; index++)
		known &= !gpus->items[index].partitioned;
	/* Slurm may have left GPUs out, or have counted one that has gone since. */
	if (!known || gres->order_unknown || numbering->count != gres->count)
		numbering->count = 0;
}

uint64_t gpu_numbering_resolve(const struct gpu_numbering *numbering, uint64_t numbers)
{
	uint64_t set = 0;

	if (numbers & ~first_bits(numbering->count))
		return numbering->managed;
	for (size_t number = 0; number < numbering->count; number++)
		if (numbers & GPU_BIT(number))
			set |= GPU_BIT(numbering->index_of[number]);
	return set;
}
