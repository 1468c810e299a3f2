/* The memory check: the node has all of its memory, and enough of it is free. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "check/kind.h"
#include "sys/units.h"

struct memory_settings {
	uint64_t total_bytes;
	struct config_amount tolerance; /* bytes, or a percentage of total_bytes */
	struct config_amount min_available;
};

static const struct config_key keys[] = {
	{ CONFIG_CHECK_KEY("total", SIZE, struct memory_settings, total_bytes), .positive = true },
	{ CONFIG_CHECK_KEY("tolerance", SIZE_OR_PERCENT, struct memory_settings, tolerance),
	  .default_text = "2%" },
	{ CONFIG_CHECK_KEY("min_available", SIZE_OR_PERCENT, struct memory_settings,
			   min_available) },
	{},
};

/* In bytes. */
struct meminfo {
	uint64_t total;
	uint64_t available;
};

static int meminfo_value(const char *text, const char *key, uint64_t *bytes)
{
	const char *value = strstr(text, key);
	uint64_t kib = 0;
	if (!value)
		return -EBADMSG;

	value += strlen(key);
	value += strspn(value, " ");
	if (!probe_take_number(&value, UINT64_MAX >> 10, &kib) || !text_after(value, " kB"))
		return -EBADMSG;
	*bytes = kib << 10;
	return 0;
}

static int read_memory(const struct probe *probe, struct meminfo *memory)
{
	char text[8192];

	return probe_read(probe, text, sizeof(text), "/proc/meminfo")
		       ?: meminfo_value(text, "MemTotal:", &memory->total)
		       ?: meminfo_value(text, "MemAvailable:", &memory->available);
}

static void run(struct probe *probe)
{
	struct meminfo memory = { 0 };
	int rc = read_memory(probe, &memory);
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
}

static void suggest(const struct probe *probe, FILE *out)
{
	struct meminfo memory;

	if (read_memory(probe, &memory) == 0)
		(void)fprintf(out, "memory { total = %" PRIu64 "M  tolerance = 2%% }\n",
			      memory.total >> 20);
}

const struct check_kind check_kind_memory = {
	.section = { CONFIG_CHECK_SECTION("memory", keys, struct memory_settings) },
	.run = run,
	.suggest = suggest,
};
