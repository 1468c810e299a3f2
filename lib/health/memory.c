/* memory: the node has all of its memory, and enough of it is free. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "health/kernel.h"
#include "health/probe.h"
#include "sys/units.h"

static int read_memory(const struct probe *probe, struct meminfo *memory)
{
	char text[8192];

	return probe_read(probe, text, sizeof(text), "/proc/meminfo")
		       ?: meminfo_parse(text, memory);
}

static void run(struct probe *probe)
{
	struct meminfo memory = { 0 };
	int rc = read_memory(probe, &memory);
	if (rc < 0) {
		probe_fail(probe, "cannot read /proc/meminfo: %s", strerror(-rc));
		return;
	}

	const struct config_check *check = probe->check;
	uint64_t total = check->memory.total_bytes;
	uint64_t tolerance = config_amount_of(check->memory.tolerance, total);
	uint64_t gap = total > memory.total ? total - memory.total : memory.total - total;
	uint64_t min_available = config_amount_of(check->memory.min_available, memory.total);

	probe_found(probe, "%s, %s available", SIZE_TEXT(memory.total),
		    SIZE_TEXT(memory.available));
	if (total > 0 && gap > tolerance)
		probe_fail(probe, "expected %s within %s, found %s", SIZE_TEXT(total),
			   SIZE_TEXT(tolerance), SIZE_TEXT(memory.total));
	if (memory.available < min_available)
		probe_fail(probe, "expected %s available, found %s", SIZE_TEXT(min_available),
			   SIZE_TEXT(memory.available));
}

static void suggest(const struct probe *probe, FILE *out)
{
	struct meminfo memory;

	if (read_memory(probe, &memory) == 0)
		(void)fprintf(out, "memory { total = %" PRIu64 "M  tolerance = 2%% }\n",
			      memory.total >> 20);
}

const struct check_kind memory_probe = { run, suggest };
