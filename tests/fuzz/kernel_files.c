#include <string.h>

#include "health/kernel.h"
#include "sys/scope.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = strndup((const char *)data, size);
	struct cpu_list cpus = { 0 };
	struct meminfo memory;
	unsigned rate_gbps = 0;

	if (!text)
		return 0;
	(void)cpu_list_parse(text, &cpus);
	(void)meminfo_parse(text, &memory);
	(void)port_rate_parse(text, &rate_gbps);
	return 0;
}
