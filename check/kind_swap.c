/* The swap check: the node has as much swap as it should, or none, and enough of it is free. */
#include <string.h>

#include "check/bounds.h"
#include "check/meminfo.h"
#include "sys/units.h"

struct swap_settings {
	struct size_bounds total;
	struct config_amount min_free;
	bool forbidden;
};

static const struct config_key keys[] = {
	{ CONFIG_CHECK_KEY("min_total", SIZE, struct swap_settings, total.min) },
	{ CONFIG_CHECK_KEY("max_total", SIZE, struct swap_settings, total.max), .positive = true },
	{ CONFIG_CHECK_KEY("min_free", SIZE_OR_PERCENT, struct swap_settings, min_free) },
	{ CONFIG_CHECK_KEY("forbidden", BOOL, struct swap_settings, forbidden) },
	{},
};

static void run(struct probe *probe)
{
	const struct swap_settings *settings = probe->check->settings;
	struct meminfo memory;
	int rc = meminfo_read(probe, &memory);
	if (rc < 0) {
		probe_fail(probe, "cannot read /proc/meminfo: %s", strerror(-rc));
		return;
	}

	uint64_t min_free = config_amount_of(settings->min_free, memory.swap_total);
	probe_found(probe, "%s, %s free", SIZE_TEXT(memory.swap_total),
		    SIZE_TEXT(memory.swap_free));
	if (settings->forbidden && memory.swap_total > 0)
		probe_fail(probe, "expected no swap, found %s", SIZE_TEXT(memory.swap_total));
	bounds_expect(probe, "in all", settings->total, memory.swap_total);
	bounds_expect(probe, "free", (struct size_bounds){ .min = min_free }, memory.swap_free);
}

const struct check_kind check_kind_swap = {
	.section = { CONFIG_CHECK_SECTION("swap", keys, struct swap_settings) },
	.run = run,
};
