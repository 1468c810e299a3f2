#include "gpu/gpu.h"

#include <errno.h>
#include <string.h>

char *gpu_name(char buffer[static TEXT_MAX], const struct gpus *gpus, size_t index)
{
	const char *address = gpus->items[index].address;

	return text_printed(buffer, "GPU %zu (%s)", index, address[0] ? address : "bus id unknown");
}

char *gpus_explain(const struct gpus *gpus, int rc, char text[static TEXT_MAX])
{
	if (gpus->error[0])
		return text_printed(text, "%s", gpus->error);
	if (rc != -ETIMEDOUT && rc != -ECHILD)
		return text_printed(text, "cannot ask the driver: %s", strerror(-rc));
	return text_printed(text, "%s %s: reboot the node",
			    gpus->answered < gpus->count ? GPU_NAME(gpus, gpus->answered)
							 : "the driver",
			    rc == -ETIMEDOUT ? "does not answer" : "makes NVML crash");
}
