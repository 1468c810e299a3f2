/* AMD's GPUs, from the files that the amdgpu driver has in sysfs. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "gpu/driver.h"
#include "gpu/pci.h"
#include "sys/file.h"
#include "sys/scope.h"

#define RENDER_PREFIX "renderD"

static void find_render_file(const char *folder, struct gpu *gpu)
{
	auto_closedir DIR *files = folder_open(AT_FDCWD, TEXT("%s/drm", folder));

	for (const char *name = NULL; files && folder_next(files, &name) > 0;) {
		if (!text_after(name, RENDER_PREFIX))
			continue;
		gpu->minor = (unsigned)strtoul(name + strlen(RENDER_PREFIX), NULL, 10);
		(void)text_format(gpu->file, sizeof(gpu->file), "/dev/dri/%s", name);
	}
}

/*
 * Each block of the chip has a file, such as umc_err_count, that holds "ue: 0\nce: 0\n". While the
 * driver resets the GPU, as it does after a fatal error, the file has no counts.
 */
static void count_errors(const char *folder, struct gpu *gpu)
{
	auto_glob glob_t files = { 0 };
	char text[128];

	(void)glob(TEXT("%s/ras/{*_err_count,aca_*}", folder), GLOB_BRACE, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		if (file_read(AT_FDCWD, files.gl_pathv[i], text, sizeof(text)) <= 0)
			continue;
		if (text_after(text, "ue: ")) {
			gpu->uncorrectable_errors += strtoull(text + strlen("ue: "), NULL, 10);
		} else if (text_after(text, "Query currently inaccessible")) {
			(void)text_copy(gpu->error, sizeof(gpu->error),
					"has not come back from a reset");
			gpu->remedy = GPU_NEEDS_REBOOT;
		}
	}
}

static bool is_partitioned(const char *folder)
{
	char mode[32];

	return file_read(AT_FDCWD, TEXT("%s/current_compute_partition", folder), mode,
			 sizeof(mode)) > 0 &&
	       !text_after(mode, "SPX");
}

/* Whatever is read from a device that has left the bus is all ones. */
static bool is_off_the_bus(const char *folder)
{
	auto_close int fd = open(TEXT("%s/config", folder), O_RDONLY | O_CLOEXEC);
	uint64_t ids_and_status = 0;

	return fd >= 0 && read(fd, &ids_and_status, sizeof(ids_and_status)) > 0 &&
	       ids_and_status == UINT64_MAX;
}

int amd_read(struct gpus *gpus, const char *root, unsigned topics)
{
	auto_glob glob_t folders = { 0 };

	if (access(TEXT("%s" AMD_COMPUTE_FILE, root), F_OK) < 0) {
		(void)text_printed(gpus->error,
				   "found no " AMD_COMPUTE_FILE ": load the amdgpu driver");
		return -ENODEV;
	}

	pci_list(root, "amdgpu", &folders);
	for (; gpus->count < folders.gl_pathc && gpus->count < GPUS_MAX; gpus->answered++) {
		const char *folder = folders.gl_pathv[gpus->count];
		struct gpu *gpu = &gpus->items[gpus->count++];

		(void)text_copy(gpu->address, sizeof(gpu->address), basename(folder));
		find_render_file(folder, gpu);
		gpu->model = pci_read_number(folder, "device");
		gpu->partitioned = is_partitioned(folder);
		if (is_off_the_bus(folder)) {
			(void)text_copy(gpu->error, sizeof(gpu->error), GPU_OFF_THE_BUS);
			gpu->remedy = GPU_NEEDS_REBOOT;
		} else if (topics & GPU_ECC) {
			count_errors(folder, gpu);
		}
	}
	return 0;
}
