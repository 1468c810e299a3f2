/*
 * The part of NVML that is used, declared here so that building needs no CUDA. The names differ
 * from NVIDIA's, so that tests/nvml/declarations.c can compare each of them with the real nvml.h.
 */
#pragma once

#define NVML_LIBRARY "libnvidia-ml.so.1"

enum nv_result {
	NV_SUCCESS = 0,
	NV_ERROR_INVALID_ARGUMENT = 2,
	NV_ERROR_NOT_SUPPORTED = 3,
	NV_ERROR_NO_PERMISSION = 4,
	NV_ERROR_FUNCTION_NOT_FOUND = 13,
	NV_ERROR_GPU_IS_LOST = 15,
	NV_ERROR_RESET_REQUIRED = 16,
	NV_ERROR_DEPRECATED = 26,
};

enum nv_switch {
	NV_FEATURE_ENABLED = 1
};

enum nv_error_type {
	NV_MEMORY_ERROR_TYPE_UNCORRECTED = 1
};

enum nv_counter_type {
	NV_VOLATILE_ECC = 0
};

enum nv_compute_mode {
	NV_COMPUTEMODE_DEFAULT = 0
};

enum {
	NV_NVLINK_MAX_LINKS = 18,
	NV_DEVICE_MIG_ENABLE = 1,
	NV_FI_DEV_GET_GPU_RECOVERY_ACTION = 230,
	NV_GPU_RECOVERY_ACTION_NONE = 0,
	NV_GPU_RECOVERY_ACTION_NODE_REBOOT = 2,
	NV_HW_SLOWDOWN = 0x08,
	NV_HW_THERMAL_SLOWDOWN = 0x40,
	NV_HW_POWER_BRAKE_SLOWDOWN = 0x80,
};

struct nv_device;

struct nv_pci {
	char short_bus_id[16];
	unsigned domain;
	unsigned bus;
	unsigned device;
	unsigned model;
	unsigned subsystem;
	char bus_id[32];
};

struct nv_memory {
	unsigned version;
	unsigned long long total;
	unsigned long long reserved; /* by the driver, and not part of what is used */
	unsigned long long free;
	unsigned long long used;
};

#define NV_MEMORY_VERSION (sizeof(struct nv_memory) | 2U << 24)

struct nv_field {
	unsigned id;
	unsigned scope;
	long long time_us;
	long long latency_us;
	unsigned type;
	enum nv_result result;
	union {
		unsigned number;
		unsigned long long widest;
	} value;
};

/* FUNCTION(result, name, parameter types...) */
/* clang-format off */
#define NV_FUNCTIONS(FUNCTION) \
	FUNCTION(enum nv_result, nvmlInit_v2, void) \
	FUNCTION(const char *, nvmlErrorString, enum nv_result) \
	FUNCTION(enum nv_result, nvmlDeviceGetCount_v2, unsigned *) \
	FUNCTION(enum nv_result, nvmlDeviceGetHandleByIndex_v2, unsigned, struct nv_device **) \
	NV_OF_DEVICE(FUNCTION, GetPciInfo_v3, struct nv_pci *) \
	NV_OF_DEVICE(FUNCTION, GetMinorNumber, unsigned *) \
	NV_OF_DEVICE(FUNCTION, GetMigMode, unsigned *, unsigned *) \
	NV_OF_DEVICE(FUNCTION, GetNumaNodeId, unsigned *) \
	NV_OF_DEVICE(FUNCTION, GetMemoryInfo_v2, struct nv_memory *) \
	NV_OF_DEVICE(FUNCTION, GetTotalEccErrors, enum nv_error_type, enum nv_counter_type, \
		     unsigned long long *) \
	NV_OF_DEVICE(FUNCTION, GetRemappedRows, unsigned *, unsigned *, unsigned *, unsigned *) \
	NV_OF_DEVICE(FUNCTION, GetRetiredPagesPendingStatus, enum nv_switch *) \
	NV_OF_DEVICE(FUNCTION, GetCurrentClocksThrottleReasons, unsigned long long *) \
	NV_OF_DEVICE(FUNCTION, GetCurrentClocksEventReasons, unsigned long long *) \
	NV_OF_DEVICE(FUNCTION, GetNvLinkState, unsigned, enum nv_switch *) \
	NV_OF_DEVICE(FUNCTION, GetCurrPcieLinkWidth, unsigned *) \
	NV_OF_DEVICE(FUNCTION, GetMaxPcieLinkWidth, unsigned *) \
	NV_OF_DEVICE(FUNCTION, GetFieldValues, int, struct nv_field *) \
	NV_OF_DEVICE(FUNCTION, GetPowerManagementDefaultLimit, unsigned *) \
	NV_OF_DEVICE(FUNCTION, SetPowerManagementLimit, unsigned) \
	NV_OF_DEVICE(FUNCTION, SetComputeMode, enum nv_compute_mode) \
	NV_OF_DEVICE(FUNCTION, ResetGpuLockedClocks) \
	NV_OF_DEVICE(FUNCTION, ResetMemoryLockedClocks) \
	NV_OF_DEVICE(FUNCTION, ResetApplicationsClocks)
/* clang-format on */

#define NV_OF_DEVICE(FUNCTION, name, ...) \
	FUNCTION(enum nv_result, nvmlDevice##name, struct nv_device *, ##__VA_ARGS__)
