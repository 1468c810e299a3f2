/* plugstack.conf, less its includes, which would have the fuzzer search this machine. */
#include <string.h>
#include <sys/mman.h>

#include "slurm/plugstack.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = strndup((const char *)data, size);
	auto_close int fd = memfd_create("plugstack", MFD_CLOEXEC);
	if (!text || strcasestr(text, "include") || file_write_all(fd, text, strlen(text)) < 0)
		return 0;

	char path[PATH_MAX];
	(void)text_format(path, sizeof(path), "/proc/self/fd/%d", fd);
	struct slurmconf_entry entry = { .key = "PlugStackConfig", .value = path };
	struct slurmconf conf = { &entry, .count = 1 };
	struct plugstack stack;
	if (plugstack_find(&stack, &conf, "") > 0 && !strstr(text, stack.plugin))
		abort();
	return 0;
}
