/* The memory check: the node has all of its memory, and enough of it is free. */
#include <inttypes.h>
#include <string.h>

#include "check/bounds.h"
#include "check/meminfo.h"
#include "sys/units.h"

struct memory_settings {
	uint64_t total_bytes;
	struct config_amount tolerance; /* bytes, or a percentage of total_bytes */
	struct config_amount min_available;
	struct size_bounds total;
	uint64_t min_free;
	struct size_bounds total_with_swap;
	uint64_t min_free_with_swap;
};

#define KEY(key, type, field) CONFIG_CHECK_KEY(key, type, struct memory_settings, field)

static const struct config_key keys[] = {
	{ KEY("total", SIZE, total_bytes), .positive = true },
	{ KEY("tolerance", SIZE_OR_PERCENT, tolerance), .default_text = "2%" },
	{ KEY("min_available", SIZE_OR_PERCENT, min_available) },
	{ KEY("min_total", SIZE, total.min) },
	{ KEY("max_total", SIZE, total.max), .positive = true },
	{ KEY("min_free", SIZE, min_free) },
	{ KEY("min_total_with_swap", SIZE, total_with_swap.min) },
	{ KEY("max_total_with_swap", SIZE, total_with_swap.max), .positive = true },
	{ KEY("min_free_with_swap", SIZE, min_free_with_swap) },
	{},
};

static void compare_bounds(struct probe *probe, const struct meminfo *memory)
{
	const struct memory_settings *settings = probe->check->settings;

	bounds_expect(probe, "in all", settings->total, memory->total);
	bounds_expect(probe, "free", (struct size_bounds){ .min = settings->min_free },
		      memory->free);
	bounds_expect(probe, "with swap", settings->total_with_swap,
		      memory->total + memory->swap_total);
	bounds_expect(probe, "free with swap",
		      (struct size_bounds){ .min = settings->min_free_with_swap },
		      memory->free + memory->swap_free);
}

static void run(struct probe *probe)
{
	struct meminfo memory = { 0 };
	int rc = meminfo_read(probe, &memory);
	if (rc < 0) {
		probe_fail(probe, "cannot read /proc/meminfo: %s", strerror(-rc));
		return;
	}

	const struct memory_settings *settings = probe->check->settings;
	uint64_t total = settings->total_bytes;
	uint64_t tolerance = config_amount_of(settings->tolerance, total);
	uint64_t gap = total > memory.total ? total - memory.total : memory.total - total;
	uint64_t min_available = config_amount_of(settings->min_available, memory.total);

	probe_found(probe, "%s, %s available", SIZE_TEXT(memory.total),
		    SIZE_TEXT(memory.available));
	if (total > 0 && gap > tolerance)
		probe_fail(probe, "expected %s within %s, found %s", SIZE_TEXT(total),
			   SIZE_TEXT(tolerance), SIZE_TEXT(memory.total));
	if (memory.available < min_available)
		probe_fail(probe, "expected %s available, found %s", SIZE_TEXT(min_available),
			   SIZE_TEXT(memory.available));
	compare_bounds(probe, &memory);
}

static void suggest(const struct probe *probe, FILE *out)
{
	struct meminfo memory;

	if (meminfo_read(probe, &memory) == 0)
		(void)fprintf(out, "memory { total = %" PRIu64 "M  tolerance = 2%% }\n",
			      memory.total >> 20);
}

const struct check_kind check_kind_memory = {
	.section = { CONFIG_CHECK_SECTION("memory", keys, struct memory_settings) },
	.run = run,
	.suggest = suggest,
};
