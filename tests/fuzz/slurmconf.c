#include <assert.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>

#include "slurm/conf.h"
#include "sys/scope.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = strndup((const char *)data, size);
	auto_slurmconf struct slurmconf conf = { 0 };
	char path[PATH_MAX];

	if (!text || slurmconf_parse(&conf, text) < 0)
		return 0;
	for (size_t i = 0; i < conf.count; i++)
		assert(conf.entries[i].key[0] && !strchr(conf.entries[i].value, '\n'));
	(void)slurmconf_prolog_at_alloc(&conf);
	(void)slurmconf_spool_dir(&conf, "n1", path, sizeof(path));
	return 0;
}
