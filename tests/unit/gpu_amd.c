/* The gpu check on AMD's GPUs, in a tree laid out as the amdgpu driver does it. */
#include "check/kind.h"
#include "fake_root.h"
#include "gpu/driver.h"
#include "tests/unit/config_text.h"

#define FIRST "/sys/bus/pci/drivers/amdgpu/0000:0c:00.0"
#define SECOND "/sys/bus/pci/drivers/amdgpu/0000:22:00.0"

TestSuite(gpu_amd, .init = fake_root_make, .fini = fake_root_remove);

static const char *failure(const char *keys)
{
	static struct probe probe;
	auto_config struct config *config = accepted(TEXT("gpu { vendor = amd  %s }", keys));

	probe = (struct probe){ .config = config, .check = config->checks, .root = fake_root };
	probe.deadline = probe.limit = DEADLINE_NEVER;
	check_kind_of(probe.check->head.section)->run(&probe);
	return probe.failure;
}

Test(gpu_amd, needs_the_driver_and_counts_its_devices)
{
	cr_expect_str_eq(failure(""), "found no /dev/kfd: load the amdgpu driver");
	fake_file("/dev/kfd", "\n");
	fake_file("/sys/bus/pci/drivers/amdgpu/new_id", "\n");
	cr_expect_str_eq(failure(""), "expected a GPU, found none");
	fake_file(FIRST "/device", "0x74a1\n");
	cr_expect_str_eq(failure(""), "");
	cr_expect_str_eq(failure("count = 2"), "expected 2 GPUs, found 1");
}

Test(gpu_amd, fails_for_uncorrectable_errors_and_a_gpu_off_the_bus)
{
	fake_file("/dev/kfd", "\n");
	fake_file(FIRST "/ras/umc_err_count", "ue: 0\nce: 41\n");
	fake_file(SECOND "/ras/gfx_err_count", "ue: 1\nce: 0\n");
	fake_file(SECOND "/ras/aca_umc", "ue: 2\nce: 0\nde: 0\n");
	cr_expect_str_eq(failure(""),
			 "GPU 1 (0000:22:00.0) has 3 uncorrectable ECC errors: reboot the node");
	cr_expect_str_eq(failure("ignore = ecc"), "");

	fake_file(FIRST "/config", "\xff\xff\xff\xff\xff\xff\xff\xff");
	cr_expect_str_eq(failure("ignore = ecc"),
			 "GPU 0 (0000:0c:00.0) is off the bus: reboot the node");
}

Test(gpu_amd, does_not_pass_a_gpu_whose_counts_are_hidden_by_a_reset)
{
	fake_file("/dev/kfd", "\n");
	fake_file(FIRST "/ras/aca_umc", "Query currently inaccessible\n");
	cr_expect_str_eq(failure(""),
			 "GPU 0 (0000:0c:00.0) has not come back from a reset: reboot the node");
}

Test(gpu_amd, finds_the_render_file_and_the_partitions)
{
	static struct gpus gpus;

	fake_file("/dev/kfd", "\n");
	fake_file(FIRST "/drm/card1/dev", "226:1\n");
	fake_file(FIRST "/drm/renderD136/dev", "226:136\n");
	fake_file(FIRST "/current_compute_partition", "SPX\n");
	fake_file(SECOND "/current_compute_partition", "CPX\n");
	cr_assert_eq(gpus_read(&gpus, GPU_AMD, fake_root, 0), 0);
	cr_expect_str_eq(gpus.items[0].file, "/dev/dri/renderD136");
	cr_expect(!gpus.items[0].partitioned && gpus.items[1].partitioned);
}

Test(gpu_amd, refuses_the_keys_that_are_for_nvidia)
{
	expect_refused("gpu { vendor = amd  reset = clocks }", 1, "only for vendor = nvidia");
	expect_refused("gpu { xids = {79, all} }", 1, "not the number of an Xid");
}
