/* The link check: a network interface is up and fast enough. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "check/kind.h"
#include "sys/units.h"

#define NET "/sys/class/net"

struct link_settings {
	unsigned min_speed_mbps;
};

static const struct config_key keys[] = {
	{ CONFIG_CHECK_KEY("min_speed", NUMBER, struct link_settings, min_speed_mbps) },
	{},
};

/* Returns 0 with "up" or another of the kernel's words in STATE, or -errno. */
static int read_state(const struct probe *probe, const char *name, char state[static 32])
{
	char carrier[8];
	int rc = probe_read(probe, state, 32, NET "/%s/operstate", name);

	/* Some drivers report no state, and then the carrier shows whether the link is up. */
	if (rc == 0 && strcmp(state, "unknown") == 0 &&
	    probe_read(probe, carrier, sizeof(carrier), NET "/%s/carrier", name) == 0)
		(void)text_copy(state, 32, strcmp(carrier, "1") == 0 ? "up" : "down");
	return rc;
}

/* Returns 0 if the driver does not know the speed, which it shows by an error or as -1. */
static unsigned read_speed_mbps(const struct probe *probe, const char *name)
{
	char text[32];
	int64_t speed = 0;

	if (probe_read(probe, text, sizeof(text), NET "/%s/speed", name) < 0 ||
	    number_parse(text, 0, INT_MAX, &speed) < 0)
		return 0;
	return (unsigned)speed;
}

static void compare_speed(struct probe *probe, unsigned expected)
{
	unsigned speed = read_speed_mbps(probe, probe->check->head.title);

	probe_found(probe, "%u Mb/s", speed);
	if (speed == 0)
		probe_fail(probe, "expected %u Mb/s, found no speed", expected);
	else if (speed < expected)
		probe_fail(probe, "expected %u Mb/s, found %u Mb/s", expected, speed);
}

static void run(struct probe *probe)
{
	const struct link_settings *settings = probe->check->settings;
	char state[32];
	int rc = read_state(probe, probe->check->head.title, state);

	probe_found(probe, "up");
	if (rc < 0)
		probe_fail(probe, "expected up, found: %s",
			   rc == -ENOENT ? "no such interface" : strerror(-rc));
	else if (strcmp(state, "up") != 0)
		probe_fail(probe, "expected up, found %s", ESCAPED(state));
	else if (settings->min_speed_mbps > 0)
		compare_speed(probe, settings->min_speed_mbps);
}

/* Only interfaces with hardware are suggested, because virtual ones come and go with containers. */
static void suggest(const struct probe *probe, FILE *out)
{
	auto_glob glob_t devices = { 0 };
	char state[32];

	probe_glob(probe, NET "/*/device", &devices);
	for (size_t i = 0; i < devices.gl_pathc; i++) {
		char *path = devices.gl_pathv[i];
		*strrchr(path, '/') = '\0';

		const char *name = strrchr(path, '/') + 1;
		if (!probe_can_quote(name) || read_state(probe, name, state) < 0 ||
		    strcmp(state, "up") != 0)
			continue;

		unsigned speed = read_speed_mbps(probe, name);
		if (speed > 0)
			(void)fprintf(out, "link '%s' { min_speed = %u }\n", name, speed);
		else
			(void)fprintf(out, "link '%s' {}\n", name);
	}
}

const struct check_kind check_kind_link = {
	.section = { CONFIG_CHECK_SECTION("link", keys, struct link_settings),
		     .validate_title = config_validate_word },
	.run = run,
	.suggest = suggest,
};
