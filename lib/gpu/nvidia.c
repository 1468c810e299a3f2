/* NVIDIA's GPUs, through NVML. The library is opened at run time, and only in a child. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "gpu/driver.h"
#include "gpu/nvml.h"
#include "gpu/pci.h"
#include "sys/deadline.h"
#include "sys/scope.h"

enum {
	/* A GPU also reports a slowdown for the moment in which it changes its clocks. */
	SLOWDOWN_WAIT_MS = 200,
	ANY_SLOWDOWN = NV_HW_SLOWDOWN | NV_HW_THERMAL_SLOWDOWN | NV_HW_POWER_BRAKE_SLOWDOWN,
};

/* A function that this driver's library lacks is NULL. */
struct nvml {
#define MEMBER(result, name, ...) result (*name)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)
	NV_FUNCTIONS(MEMBER)
};

#define CALL(nvml, name, ...) \
	((nvml)->name ? (nvml)->name(__VA_ARGS__) : NV_ERROR_FUNCTION_NOT_FOUND)

static const char *describe(const struct nvml *nvml, enum nv_result result)
{
	const char *text = nvml->nvmlErrorString ? nvml->nvmlErrorString(result) : NULL;

	/* The stub that CUDA has for linking answers with a page of warnings. */
	return text && !strchr(text, '\n') ? text : "the library is not the driver's";
}

/* Returns 0, or -ENODEV and sets the error of GPUS. */
static int open_library(struct nvml *nvml, struct gpus *gpus)
{
	void *library = dlopen(NVML_LIBRARY, RTLD_LAZY | RTLD_LOCAL);
	if (!library) {
		(void)text_printed(gpus->error, "cannot load NVML (%s): install the NVIDIA driver",
				   dlerror());
		return -ENODEV;
	}

#define LOOK_UP(result, name, ...) nvml->name = dlsym(library, #name);
	NV_FUNCTIONS(LOOK_UP)
	enum nv_result result = CALL(nvml, nvmlInit_v2);
	if (result == NV_SUCCESS)
		return 0;
	(void)text_printed(gpus->error,
			   "cannot start NVML (%s): load the NVIDIA driver that matches it",
			   describe(nvml, result));
	return -ENODEV;
}

/* Whether RESULT only says that this GPU, mode or driver has no such feature. */
static bool is_unsupported(enum nv_result result)
{
	return result == NV_ERROR_NOT_SUPPORTED || result == NV_ERROR_FUNCTION_NOT_FOUND ||
	       result == NV_ERROR_INVALID_ARGUMENT || result == NV_ERROR_DEPRECATED;
}

/* The questions to one GPU. */
struct query {
	const struct nvml *nvml;
	struct nv_device *device;
	struct gpu *gpu;
};

static void note_error(const struct query *query, enum nv_result result)
{
	struct gpu *gpu = query->gpu;

	gpu->remedy = result == NV_ERROR_RESET_REQUIRED ? GPU_NEEDS_RESET : GPU_NEEDS_REBOOT;
	if (result == NV_ERROR_GPU_IS_LOST)
		(void)text_copy(gpu->error, sizeof(gpu->error), GPU_OFF_THE_BUS);
	else
		(void)text_format(gpu->error, sizeof(gpu->error), "answers '%s'",
				  describe(query->nvml, result));
}

static bool has_answered(const struct query *query, enum nv_result result)
{
	if (result != NV_SUCCESS && !is_unsupported(result) && result != NV_ERROR_NO_PERMISSION)
		note_error(query, result);
	return result == NV_SUCCESS;
}

/* Whether there is an answer. A GPU that has failed is asked nothing more. */
#define ASK(query, name, ...)                                                                   \
	(!(query)->gpu->error[0] && has_answered((query), CALL((query)->nvml, nvmlDevice##name, \
							       (query)->device, __VA_ARGS__)))

static void read_identity(const struct query *query)
{
	struct gpu *gpu = query->gpu;
	struct nv_pci pci;
	unsigned mode;
	unsigned next_mode;

	if (ASK(query, GetPciInfo_v3, &pci)) {
		(void)text_format(gpu->address, sizeof(gpu->address), "%04x:%02x:%02x.0",
				  pci.domain, pci.bus, pci.device);
		gpu->model = pci.model;
	}
	if (ASK(query, GetMinorNumber, &gpu->minor))
		(void)text_format(gpu->file, sizeof(gpu->file), "/dev/nvidia%u", gpu->minor);
	gpu->partitioned =
		ASK(query, GetMigMode, &mode, &next_mode) && mode == NV_DEVICE_MIG_ENABLE;
}

static void read_memory(const struct query *query)
{
	struct nv_memory memory = { .version = NV_MEMORY_VERSION };
	unsigned node;

	/* Where a GPU is a NUMA node, as with Grace, the kernel keeps its page cache there. */
	if (ASK(query, GetNumaNodeId, &node) && node != UINT_MAX)
		return;
	if (ASK(query, GetMemoryInfo_v2, &memory)) {
		query->gpu->memory_used = memory.used;
		query->gpu->memory_total = memory.total;
	}
}

static void read_ecc(const struct query *query)
{
	unsigned long long count;

	if (ASK(query, GetTotalEccErrors, NV_MEMORY_ERROR_TYPE_UNCORRECTED, NV_VOLATILE_ECC,
		&count))
		query->gpu->uncorrectable_errors = count;
}

/* GPUs from before Ampere retire pages instead. */
static void read_remapping(const struct query *query)
{
	unsigned rows[2];
	unsigned pending;
	unsigned failed;
	enum nv_switch retiring;

	if (ASK(query, GetRemappedRows, &rows[0], &rows[1], &pending, &failed)) {
		query->gpu->remapping_pending = pending;
		query->gpu->remapping_failed = failed;
	} else if (ASK(query, GetRetiredPagesPendingStatus, &retiring)) {
		query->gpu->remapping_pending = retiring == NV_FEATURE_ENABLED;
	}
}

static void read_slowdown(const struct query *query)
{
	struct deadline deadline = deadline_in(SLOWDOWN_WAIT_MS);
	unsigned long long reasons;
	int64_t pause_us = 0;

	do {
		/* The first name came with driver 535, and the second is on its way out. */
		bool known = ASK(query, GetCurrentClocksEventReasons, &reasons) ||
			     ASK(query, GetCurrentClocksThrottleReasons, &reasons);
		if (!known || !(reasons & ANY_SLOWDOWN))
			return;
	} while (deadline_pause(deadline, &pause_us));

	if (reasons & NV_HW_THERMAL_SLOWDOWN)
		query->gpu->slowdown = GPU_SLOWED_BY_HEAT;
	else if (reasons & NV_HW_POWER_BRAKE_SLOWDOWN)
		query->gpu->slowdown = GPU_SLOWED_BY_POWER;
	else
		query->gpu->slowdown = GPU_SLOWED;
}

static void read_nvlinks(const struct query *query)
{
	enum nv_switch state;

	for (unsigned link = 0; link < NV_NVLINK_MAX_LINKS; link++)
		if (ASK(query, GetNvLinkState, link, &state) && state == NV_FEATURE_ENABLED)
			query->gpu->nvlinks_up++;
}

/* NVML may give the GPU's own width as the most, although the slot has fewer lanes. */
static void read_pcie(const struct query *query, const char *root)
{
	struct gpu *gpu = query->gpu;
	unsigned most;

	if (!ASK(query, GetCurrPcieLinkWidth, &gpu->pcie_width) ||
	    !ASK(query, GetMaxPcieLinkWidth, &most))
		return;

	unsigned slot = pci_read_number(TEXT("%s/sys/bus/pci/devices/%s/..", root, gpu->address),
					"max_link_width");
	gpu->pcie_max_width = slot ? MIN(slot, most) : most;
}

/* From driver 570 on, the driver itself says what an Xid has made necessary. */
static void read_recovery(const struct query *query)
{
	struct nv_field action = { .id = NV_FI_DEV_GET_GPU_RECOVERY_ACTION };

	if (ASK(query, GetFieldValues, 1, &action) && action.result == NV_SUCCESS &&
	    action.value.number != NV_GPU_RECOVERY_ACTION_NONE)
		query->gpu->remedy = action.value.number == NV_GPU_RECOVERY_ACTION_NODE_REBOOT
					     ? GPU_NEEDS_REBOOT
					     : GPU_NEEDS_RESET;
}

static void read_gpu(const struct nvml *nvml, unsigned index, struct gpu *gpu, const char *root,
		     unsigned topics)
{
	struct query query = { nvml, .gpu = gpu };
	enum nv_result result = CALL(nvml, nvmlDeviceGetHandleByIndex_v2, index, &query.device);

	if (result != NV_SUCCESS)
		note_error(&query, result);
	read_identity(&query);
	if (topics & GPU_MEMORY)
		read_memory(&query);
	if (topics & GPU_XID)
		read_recovery(&query);
	if (topics & GPU_ECC)
		read_ecc(&query);
	if (topics & GPU_REMAPPING)
		read_remapping(&query);
	if (topics & GPU_SLOWDOWN)
		read_slowdown(&query);
	if (topics & GPU_NVLINK)
		read_nvlinks(&query);
	if (topics & GPU_PCIE)
		read_pcie(&query, root);
}

/* NVML does not tell the bus id of a GPU that is lost or hangs, but it counts in their order. */
static void take_addresses_from_sysfs(struct gpus *gpus, const char *root)
{
	auto_glob glob_t folders = { 0 };

	pci_list(root, "nvidia", &folders);
	for (size_t i = 0; folders.gl_pathc == gpus->count && i < gpus->count; i++)
		(void)text_copy(gpus->items[i].address, GPU_ADDRESS_MAX,
				basename(folders.gl_pathv[i]));
}

int nvidia_read(struct gpus *gpus, const char *root, unsigned topics)
{
	struct nvml nvml;
	unsigned count = 0;

	int rc = open_library(&nvml, gpus);
	if (rc < 0)
		return rc;

	enum nv_result result = CALL(&nvml, nvmlDeviceGetCount_v2, &count);
	if (result != NV_SUCCESS) {
		(void)text_printed(gpus->error, "cannot count the GPUs (%s): reboot the node",
				   describe(&nvml, result));
		return -EIO;
	}

	gpus->count = MIN(count, GPUS_MAX);
	take_addresses_from_sysfs(gpus, root);
	for (; gpus->answered < gpus->count; gpus->answered++)
		read_gpu(&nvml, (unsigned)gpus->answered, &gpus->items[gpus->answered], root,
			 topics);
	return 0;
}

static enum nv_result unless_unsupported(enum nv_result result)
{
	return is_unsupported(result) ? NV_SUCCESS : result;
}

#define CHANGE(name, ...) unless_unsupported(CALL(nvml, nvmlDevice##name, device, ##__VA_ARGS__))

static enum nv_result restore(const struct nvml *nvml, struct nv_device *device, unsigned settings)
{
	enum nv_result result = NV_SUCCESS;
	unsigned limit_mw = 0;

	if (settings & GPU_COMPUTE_MODE)
		result = CHANGE(SetComputeMode, NV_COMPUTEMODE_DEFAULT);
	if (settings & GPU_CLOCKS) {
		result = result ?: CHANGE(ResetGpuLockedClocks);
		result = result ?: CHANGE(ResetMemoryLockedClocks);
		result = result ?: CHANGE(ResetApplicationsClocks);
	}
	if (settings & GPU_POWER_LIMIT)
		result = result ?: CHANGE(GetPowerManagementDefaultLimit, &limit_mw);
	return limit_mw ? CHANGE(SetPowerManagementLimit, limit_mw) : result;
}

int nvidia_restore_defaults(struct gpus *gpus, size_t index, unsigned settings)
{
	struct nv_device *device = NULL;
	struct nvml nvml;

	int rc = open_library(&nvml, gpus);
	if (rc < 0)
		return rc;

	enum nv_result result =
		CALL(&nvml, nvmlDeviceGetHandleByIndex_v2, (unsigned)index, &device);
	if (result == NV_SUCCESS)
		result = restore(&nvml, device, settings);
	if (result == NV_SUCCESS)
		return 0;
	(void)text_printed(gpus->error, "cannot restore the defaults of %s (%s): reset it",
			   GPU_NAME(gpus, index), describe(&nvml, result));
	return -EIO;
}
