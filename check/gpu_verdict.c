#include "check/gpu_verdict.h"

#include <inttypes.h>
#include <sys/param.h>

const char *gpu_remedy_text(enum gpu_remedy remedy)
{
	return remedy == GPU_NEEDS_REBOOT ? "reboot the node" : "reset it";
}

static void judge_count(struct probe *probe, const struct gpus *gpus)
{
	const struct gpu_settings *settings = probe->check->settings;
	unsigned least =
		probe->run ? gres_count_gpus(&probe->run->settings->slurmconf, probe->node) : 0;

	/* Slurm counts the parts of a partitioned GPU, and need not have all of the node's GPUs. */
	for (size_t i = 0; i < gpus->count; i++)
		if (gpus->items[i].partitioned || gpus->items[i].error[0])
			least = 0;

	probe_found(probe, "%zu present", gpus->count);
	if (settings->count && gpus->count != settings->count)
		probe_fail(probe, "expected %u GPUs, found %zu", settings->count, gpus->count);
	else if (!settings->count && gpus->count < least)
		probe_fail(probe, "expected %u GPUs as in slurm.conf, found %zu", least,
			   gpus->count);
	else if (gpus->count == 0)
		probe_fail(probe, "expected a GPU, found none");
}

/* As many as the best GPU of its model has. MIG may turn NVLink off. */
static unsigned nvlinks_expected(const struct gpu_settings *settings, const struct gpus *gpus,
				 const struct gpu *gpu)
{
	unsigned most = 0;
	unsigned linked = 0;

	if (gpu->partitioned || (settings->ignore & GPU_NVLINK))
		return 0;
	if (settings->nvlinks)
		return settings->nvlinks;
	for (const struct gpu *other = gpus->items; other < gpus->items + gpus->count; other++) {
		if (other->model == gpu->model && other->nvlinks_up > 0) {
			most = MAX(most, other->nvlinks_up);
			linked++;
		}
	}
	/* A card without a bridge has all of its links down. Bridges join cards in pairs. */
	return gpu->nvlinks_up == 0 && linked % 2 == 0 ? 0 : most;
}

static void judge_gpu(struct probe *probe, const struct gpus *gpus, size_t index)
{
	static const char *const slowdowns[] = {
		[GPU_SLOWED] = "by its hardware: check its cooling and power",
		[GPU_SLOWED_BY_HEAT] = "by heat: check its cooling",
		[GPU_SLOWED_BY_POWER] = "by the power brake: check the power supplies",
	};
	const struct gpu *gpu = &gpus->items[index];
	const char *name = GPU_NAME(gpus, index);
	const char *remedy = gpu_remedy_text(gpu->remedy);
	unsigned nvlinks = nvlinks_expected(probe->check->settings, gpus, gpu);

	if (gpu->error[0])
		probe_fail(probe, "%s %s: %s", name, gpu->error, remedy);
	else if (gpu->remapping_failed)
		probe_fail(probe, "%s has failed to remap a row: replace it", name);
	else if (gpu->uncorrectable_errors)
		probe_fail(probe, "%s has %" PRIu64 " uncorrectable ECC error%s: %s", name,
			   gpu->uncorrectable_errors, gpu->uncorrectable_errors > 1 ? "s" : "",
			   gpus->vendor == GPU_AMD ? gpu_remedy_text(GPU_NEEDS_REBOOT) : remedy);
	else if (gpu->remapping_pending)
		probe_fail(probe, "%s has a row remapping pending: %s", name, remedy);
	else if (gpu->remedy)
		probe_fail(probe, "%s needs recovery, as its driver says: %s", name, remedy);
	else if (gpu->slowdown)
		probe_fail(probe, "%s is slowed %s", name, slowdowns[gpu->slowdown]);
	else if (gpu->nvlinks_up < nvlinks)
		probe_fail(probe, "%s has %u of %u NVLinks up: %s", name, gpu->nvlinks_up, nvlinks,
			   remedy);
	else if (gpu->pcie_width < gpu->pcie_max_width)
		probe_fail(probe, "%s has %u of %u PCIe lanes: reseat it", name, gpu->pcie_width,
			   gpu->pcie_max_width);
}

void gpu_verdict_give(struct probe *probe, const struct gpus *gpus, uint64_t reported)
{
	judge_count(probe, gpus);
	for (size_t index = 0; index < gpus->count; index++)
		if (!(reported & GPU_BIT(index)) || gpus->items[index].remapping_failed)
			judge_gpu(probe, gpus, index);
}
