/* The load check: the load averages stay below their limits. */
#include <inttypes.h>
#include <string.h>

#include "check/kind_cpus.h"
#include "sys/scope.h"

enum load_per {
	PER_NODE,
	PER_CORE,
	PER_THREAD,
};

static const unsigned minutes[] = { 1, 5, 15 };

struct load_settings {
	unsigned limits[ARRAY_SIZE(minutes)]; /* 0 is no limit */
	enum load_per per;
};

static const struct config_choice per_choices[] = {
	{ "node", PER_NODE },
	{ "core", PER_CORE },
	{ "thread", PER_THREAD },
	{},
};

#define KEY(key, type, field) CONFIG_CHECK_KEY(key, type, struct load_settings, field)

static const struct config_key keys[] = {
	{ KEY("limit_1m", NUMBER, limits[0]), .positive = true },
	{ KEY("limit_5m", NUMBER, limits[1]), .positive = true },
	{ KEY("limit_15m", NUMBER, limits[2]), .positive = true },
	{ KEY("per", CHOICE, per), .default_text = "node", .choices = per_choices },
	{},
};

static const char *validate(const void *record)
{
	const struct config_check *check = record;
	const struct load_settings *settings = check->settings;

	if (settings->limits[0] || settings->limits[1] || settings->limits[2])
		return NULL;
	return "it needs limit_1m, limit_5m or limit_15m";
}

/* What the limits are multiplied by, or -errno. */
static int read_factor(const struct probe *probe, enum load_per per)
{
	if (per == PER_NODE)
		return 1;

	struct topology topology = topology_read(probe);
	return per == PER_CORE ? topology.cores : topology.threads;
}

/* TEXT is like "0.52 0.58 0.59 1/467 12345". */
static void compare(struct probe *probe, const char *text, unsigned factor)
{
	const struct load_settings *settings = probe->check->settings;

	for (size_t i = 0; i < ARRAY_SIZE(minutes); i++) {
		uint64_t limit = (uint64_t)settings->limits[i] * factor;
		uint64_t whole = 0;
		uint64_t hundredths = 0;

		text += strspn(text, " ");
		if (!probe_take_number(&text, UINT32_MAX, &whole) || *text++ != '.' ||
		    !probe_take_number(&text, 99, &hundredths)) {
			probe_fail(probe, "cannot read /proc/loadavg: it holds no three averages");
			return;
		}

		const char *load = TEXT("%" PRIu64 ".%02" PRIu64, whole, hundredths);
		probe_found(probe, "%s", load);
		if (limit > 0 && whole >= limit)
			probe_fail(probe, "expected a %u-minute load below %" PRIu64 ", found %s",
				   minutes[i], limit, load);
	}
}

static void run(struct probe *probe)
{
	const struct load_settings *settings = probe->check->settings;
	int factor = read_factor(probe, settings->per);
	char text[128];
	int rc = probe_read(probe, text, sizeof(text), "/proc/loadavg");

	if (rc < 0)
		probe_fail(probe, "cannot read /proc/loadavg: %s", strerror(-rc));
	else if (factor < 0)
		probe_fail(probe, "cannot count the CPUs: %s", strerror(-factor));
	else
		compare(probe, text, (unsigned)factor);
}

const struct check_kind check_kind_load = {
	.section = { CONFIG_CHECK_SECTION("load", keys, struct load_settings),
		     .validate = validate },
	.run = run,
};
