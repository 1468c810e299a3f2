/* This compiles only if lib/gpu/nvml.h agrees with NVIDIA's nvml.h. */
#include <nvml.h>
#include <stddef.h>

#include "gpu/nvml.h"

#define SAME(ours, theirs) _Static_assert((long long)(ours) == (long long)(theirs), #ours)
#define CONSTANT(name) SAME(NV_##name, NVML_##name)
#define SIZE(ours, theirs)                  \
	SAME(sizeof(ours), sizeof(theirs)); \
	SAME(_Alignof(ours), _Alignof(theirs))
#define MEMBER(ours, our_member, theirs, their_member)                           \
	SAME(offsetof(struct ours, our_member), offsetof(theirs, their_member)); \
	SAME(sizeof(((struct ours *)0)->our_member), sizeof(((theirs *)0)->their_member))

CONSTANT(SUCCESS);
CONSTANT(ERROR_INVALID_ARGUMENT);
CONSTANT(ERROR_NOT_SUPPORTED);
CONSTANT(ERROR_NO_PERMISSION);
CONSTANT(ERROR_FUNCTION_NOT_FOUND);
CONSTANT(ERROR_GPU_IS_LOST);
CONSTANT(ERROR_RESET_REQUIRED);
CONSTANT(ERROR_DEPRECATED);
CONSTANT(FEATURE_ENABLED);
CONSTANT(MEMORY_ERROR_TYPE_UNCORRECTED);
CONSTANT(VOLATILE_ECC);
CONSTANT(COMPUTEMODE_DEFAULT);
CONSTANT(NVLINK_MAX_LINKS);
CONSTANT(DEVICE_MIG_ENABLE);
CONSTANT(FI_DEV_GET_GPU_RECOVERY_ACTION);
CONSTANT(GPU_RECOVERY_ACTION_NONE);
CONSTANT(GPU_RECOVERY_ACTION_NODE_REBOOT);
SAME(NV_HW_SLOWDOWN, nvmlClocksThrottleReasonHwSlowdown);
SAME(NV_HW_THERMAL_SLOWDOWN, nvmlClocksThrottleReasonHwThermalSlowdown);
SAME(NV_HW_POWER_BRAKE_SLOWDOWN, nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
SAME(NV_MEMORY_VERSION, nvmlMemory_v2);

SIZE(enum nv_result, nvmlReturn_t);
SIZE(enum nv_switch, nvmlEnableState_t);
SIZE(enum nv_error_type, nvmlMemoryErrorType_t);
SIZE(enum nv_counter_type, nvmlEccCounterType_t);
SIZE(enum nv_compute_mode, nvmlComputeMode_t);

SIZE(struct nv_pci, nvmlPciInfo_t);
MEMBER(nv_pci, domain, nvmlPciInfo_t, domain);
MEMBER(nv_pci, bus, nvmlPciInfo_t, bus);
MEMBER(nv_pci, device, nvmlPciInfo_t, device);
MEMBER(nv_pci, model, nvmlPciInfo_t, pciDeviceId);

SIZE(struct nv_memory, nvmlMemory_v2_t);
MEMBER(nv_memory, version, nvmlMemory_v2_t, version);
MEMBER(nv_memory, total, nvmlMemory_v2_t, total);
MEMBER(nv_memory, used, nvmlMemory_v2_t, used);

SIZE(struct nv_field, nvmlFieldValue_t);
MEMBER(nv_field, id, nvmlFieldValue_t, fieldId);
MEMBER(nv_field, result, nvmlFieldValue_t, nvmlReturn);
MEMBER(nv_field, value.number, nvmlFieldValue_t, value.uiVal);

/* With NVIDIA's tags in place of ours, each function must have exactly NVIDIA's type. */
#define nv_result nvmlReturn_enum
#define nv_switch nvmlEnableState_enum
#define nv_error_type nvmlMemoryErrorType_enum
#define nv_counter_type nvmlEccCounterType_enum
#define nv_compute_mode nvmlComputeMode_enum
#define nv_device nvmlDevice_st
#define nv_pci nvmlPciInfo_st
#define nv_memory nvmlMemory_v2_st
#define nv_field nvmlFieldValue_st

#define SAME_TYPE(result, name, ...) \
	_Static_assert(__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__)), #name);
NV_FUNCTIONS(SAME_TYPE)

/* Linking shows that NVIDIA's library has each of them. */
#define ADDRESS(result, name, ...) name,
const void *const functions[] = { NV_FUNCTIONS(ADDRESS) };

int main(void)
{
	return !functions[0];
}
