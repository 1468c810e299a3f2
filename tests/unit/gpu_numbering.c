/* Which GPU Slurm means. The node's files are in another order than its bus ids, as on many boards.
 */
#include <criterion/criterion.h>

#include "gpu/numbering.h"

#define ALL 0xf
#define FOUR "NodeName=n[1-9] Gres=gpu:4\n"

static struct gpus gpus = { .count = 4,
			    .items = { { .file = "/dev/nvidia2", .minor = 2 },
				       { .file = "/dev/nvidia3", .minor = 3 },
				       { .file = "/dev/nvidia0", .minor = 0 },
				       { .file = "/dev/nvidia1", .minor = 1 } } };

static unsigned count(const char *slurm_conf)
{
	auto_slurmconf struct slurmconf conf = { 0 };

	cr_assert_eq(slurmconf_parse(&conf, slurm_conf), 0);
	return gres_count_gpus(&conf, "n1");
}

static uint64_t resolve(const char *slurm_conf, const char *gres_conf, uint64_t numbers)
{
	auto_slurmconf struct slurmconf conf = { 0 };
	auto_gres_gpus struct gres_gpus gres = { .count = count(slurm_conf) };
	struct gpu_numbering numbering;

	cr_assert_eq(slurmconf_parse(&conf, gres_conf), 0);
	cr_assert_eq(gres_find_gpus(&conf, "n1", &gres), 0);
	gpu_numbering_make(&numbering, &gpus, &gres);
	return gpu_numbering_resolve(&numbering, numbers);
}

Test(gpu_numbering, counts_the_gpus_in_slurm_conf)
{
	cr_expect_eq(count("NodeName=n1 Gres=gpu:a100:4(S:0,1),GPU:t4,shard:16,gpumem:80G"), 5);
	cr_expect_eq(count("NodeName=DEFAULT Gres=gpu:8\nNodeName=n2 Gres=gpu\nNodeName=n1"), 8);
	cr_expect_eq(count("NodeName=n2 Gres=gpu:2\nPartitionName=n1"), 0);
}

Test(gpu_numbering, follows_the_files_of_gres_conf_in_their_order)
{
	cr_expect_eq(resolve(FOUR, "Name=gpu File=/dev/nvidia[0-3]", 0x1), 0x4);
	cr_expect_eq(resolve(FOUR, "File=/dev/nvidia[3,0-1],/dev/nvidia2 name=GPU", 0x9), 0x3);
	cr_expect_eq(resolve("NodeName=n1 Gres=gpu:2",
			     "NodeName=n2 Name=gpu File=/dev/nvidia0\n"
			     "Name=gpu NodeName=n1 File=/dev/nvidia1\nName=gpu File=/dev/nvidia2\n"
			     "Name=shard Count=8",
			     0x1),
		     0x8);
	cr_expect_eq(resolve(FOUR, "Name=gpu File=/dev/nvidia[0-3]", 0), 0);
}

Test(gpu_numbering, follows_nvml_if_slurm_detects_the_gpus)
{
	cr_expect_eq(resolve(FOUR, "AutoDetect=nvml", 0x1), 0x1);
	cr_expect_eq(resolve(FOUR, "AutoDetect=nvml\nName=gpu File=/dev/nvidia[0-3]", 0x1), 0x1);
	cr_expect_eq(
		resolve(FOUR,
			"NodeName=n1 AutoDetect=off Name=gpu File=/dev/nvidia[0-3]\nAutoDetect=nvml",
			0x1),
		0x4);
}

Test(gpu_numbering, takes_a_number_for_any_gpu_if_in_doubt)
{
	cr_expect_eq(resolve(FOUR, "", 0x1), ALL);
	cr_expect_eq(resolve("", "AutoDetect=nvml", 0x1), ALL);
	cr_expect_eq(resolve("NodeName=n1 Gres=gpu:3", "AutoDetect=nvml", 0x1), ALL);
	cr_expect_eq(resolve(FOUR, "AutoDetect=nvml", 0x10), ALL);
	cr_expect_eq(resolve(FOUR, "Name=gpu File=/dev/nvidia[1-4]", 0x1), ALL);
	cr_expect_eq(resolve(FOUR, "AutoDetect=nvml\nName=shard Count=4 File=/dev/nvidia1", 0x1),
		     ALL);
	cr_expect_eq(
		resolve(FOUR,
			"Name=gpu Type=a File=/dev/nvidia[0-1]\nName=gpu Type=b File=/dev/nvidia[2-3]",
			0x1),
		ALL);

	gpus.vendor = GPU_AMD;
	cr_expect_eq(resolve(FOUR, "AutoDetect=rsmi", 0x1), ALL);
	gpus.vendor = GPU_NVIDIA;
	gpus.items[3].partitioned = true;
	cr_expect_eq(resolve(FOUR, "AutoDetect=nvml", 0x1), ALL);
	cr_expect_eq(resolve(FOUR, "AutoDetect=nvml", 0), 0);
}

Test(gpu_numbering, never_means_a_gpu_that_slurm_does_not_have)
{
	cr_expect_eq(
		resolve("NodeName=n1 Gres=gpu:2", "Name=gpu File=/dev/nvidia[0-1]", UINT64_MAX),
		0xc);
}
