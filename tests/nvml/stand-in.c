/*
 * A stand-in for libnvidia-ml.so.1, with the real header's declarations. GPU N is the folder
 * /run/nvml/N, whose files change what it answers: each holds a number, "error CODE", or "hang"
 * to wait until the file is removed. What is set through the library is appended to
 * /run/nvml/changes.
 */
#include <fcntl.h>
#include <nvml.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STATE "/run/nvml"
#define MIB (1ULL << 20)

static unsigned index_of(nvmlDevice_t device)
{
	return (unsigned)(uintptr_t)device - 1;
}

/* Set *VALUE from the file NAME, or to USUAL if there is none. DEVICE is NULL for the driver. */
static nvmlReturn_t ask(nvmlDevice_t device, const char *name, unsigned long long usual,
			unsigned long long *value)
{
	char path[64];
	char text[32] = "";

	if (device)
		snprintf(path, sizeof(path), STATE "/%u/%s", index_of(device), name);
	else
		snprintf(path, sizeof(path), STATE "/%s", name);

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	*value = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strtoull(text, NULL, 0) : usual;
	if (fd >= 0)
		close(fd);
	if (strcmp(text, "hang\n") == 0) {
		close(creat(STATE "/hanging", 0644));
		while (access(path, F_OK) == 0)
			usleep(10000);
	}
	return strncmp(text, "error", 5) == 0 ? strtoul(text + 5, NULL, 10) : NVML_SUCCESS;
}

static nvmlReturn_t ask_small(nvmlDevice_t device, const char *name, unsigned usual,
			      unsigned *value)
{
	unsigned long long wide;
	nvmlReturn_t result = ask(device, name, usual, &wide);

	*value = (unsigned)wide;
	return result;
}

static unsigned number(nvmlDevice_t device, const char *name, unsigned usual)
{
	ask_small(device, name, usual, &usual);
	return usual;
}

static nvmlReturn_t change(nvmlDevice_t device, const char *name, unsigned value)
{
	nvmlReturn_t result = ask_small(device, name, 0, &(unsigned){ 0 });
	FILE *changes = result == NVML_SUCCESS ? fopen(STATE "/changes", "ae") : NULL;

	if (changes) {
		fprintf(changes, "%u %s %u\n", index_of(device), name, value);
		fclose(changes);
	}
	return result;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
	switch (result) {
	case NVML_ERROR_DRIVER_NOT_LOADED:
		return "Driver Not Loaded";
	case NVML_ERROR_RESET_REQUIRED:
		return "GPU requires reset";
	default:
		return "Unknown Error";
	}
}

nvmlReturn_t nvmlInit_v2(void)
{
	return ask_small(NULL, "init", 0, &(unsigned){ 0 });
}

/* In a job's cgroup there is one GPU, as there would be with ConstrainDevices. */
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
	char cgroups[4096] = "";
	int fd = open("/proc/self/cgroup", O_RDONLY | O_CLOEXEC);
	bool in_job = read(fd, cgroups, sizeof(cgroups) - 1) > 0 && strstr(cgroups, "/step_");

	close(fd);
	return ask_small(NULL, "count", in_job ? 1 : 8, count);
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
	*device = (nvmlDevice_t)(uintptr_t)(index + 1);
	return ask_small(*device, "handle", 0, &index);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
	*pci = (nvmlPciInfo_t){ .bus = 0x1a + 0x10 * index_of(device), .pciDeviceId = 0x233010de };
	snprintf(pci->busId, sizeof(pci->busId), NVML_DEVICE_PCI_BUS_ID_FMT,
		 NVML_DEVICE_PCI_BUS_ID_FMT_ARGS(pci));
	return NVML_SUCCESS;
}

/* As on many boards, the files are in another order than the bus ids: GPU 0 is /dev/nvidia2. */
nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned *minor)
{
	*minor = index_of(device) ^ 2;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *mode, unsigned *pending)
{
	*pending = NVML_DEVICE_MIG_DISABLE;
	return ask_small(device, "mig", NVML_DEVICE_MIG_DISABLE, mode);
}

nvmlReturn_t nvmlDeviceGetNumaNodeId(nvmlDevice_t device, unsigned *node)
{
	*node = number(device, "numa_node", 0);
	return *node ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

/* With the file "user", which holds a pid, the memory is in use only while that process runs. */
nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
	unsigned user = number(device, "user", 0);
	char path[32];

	if (memory->version != nvmlMemory_v2)
		return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
	snprintf(path, sizeof(path), "/proc/%u/exe", user);
	nvmlReturn_t result = ask(device, "used_mib", 1, &memory->used);
	memory->used *= user && access(path, F_OK) < 0 ? 0 : MIB;
	memory->total = 81559 * MIB;
	memory->reserved = 551 * MIB;
	memory->free = memory->total - memory->reserved - memory->used;
	return result;
}

/* The counts that must not matter are high. */
nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type,
					 nvmlEccCounterType_t counter, unsigned long long *count)
{
	*count = 99;
	if (type != NVML_MEMORY_ERROR_TYPE_UNCORRECTED || counter != NVML_VOLATILE_ECC)
		return NVML_SUCCESS;
	return ask(device, "ecc", 0, count);
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned *corrected,
				       unsigned *uncorrected, unsigned *pending, unsigned *failed)
{
	*corrected = *uncorrected = 3;
	*failed = number(device, "remap_failed", 0);
	return ask_small(device, "remap_pending", 0, pending);
}

nvmlReturn_t nvmlDeviceGetRetiredPagesPendingStatus(nvmlDevice_t device, nvmlEnableState_t *pending)
{
	return ask_small(device, "retire_pending", NVML_FEATURE_DISABLED, pending);
}

/* As in drivers before 535, the function with the newer name is missing. */
nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
						       unsigned long long *reasons)
{
	*reasons = nvmlClocksThrottleReasonHwSlowdown;
	if (unlink(STATE "/slowdown_once") == 0)
		return NVML_SUCCESS;
	return ask(device, "slowdown",
		   nvmlClocksEventReasonGpuIdle | nvmlClocksEventReasonSwPowerCap, reasons);
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t *state)
{
	*state =
		link < number(device, "nvlinks", 12) ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED;
	return link < 12 ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned *width)
{
	return ask_small(device, "pcie_width", 16, width);
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t device, unsigned *width)
{
	return ask_small(device, "pcie_max_width", 16, width);
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *fields)
{
	for (nvmlFieldValue_t *field = fields; field < fields + count; field++) {
		field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
		field->nvmlReturn = field->fieldId == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION
					    ? ask_small(device, "recovery", 0, &field->value.uiVal)
					    : NVML_ERROR_NOT_SUPPORTED;
	}
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerManagementDefaultLimit(nvmlDevice_t device, unsigned *limit)
{
	return ask_small(device, "default_power", 700000, limit);
}

nvmlReturn_t nvmlDeviceSetPowerManagementLimit(nvmlDevice_t device, unsigned limit)
{
	return change(device, "power_limit", limit);
}

nvmlReturn_t nvmlDeviceSetComputeMode(nvmlDevice_t device, nvmlComputeMode_t mode)
{
	return change(device, "compute_mode", mode);
}

nvmlReturn_t nvmlDeviceResetGpuLockedClocks(nvmlDevice_t device)
{
	return change(device, "gpu_clocks", 0);
}

nvmlReturn_t nvmlDeviceResetMemoryLockedClocks(nvmlDevice_t device)
{
	return change(device, "memory_clocks", 0);
}

nvmlReturn_t nvmlDeviceResetApplicationsClocks(nvmlDevice_t device)
{
	return change(device, "application_clocks", 0);
}
