/* The link check: a network interface, or each that a glob matches, is up and fast enough. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "check/bounds.h"
#include "sys/units.h"

#define NET "/sys/class/net"

struct link_settings {
	unsigned min_speed_mbps;
	unsigned min_count;
	bool may_be_down;
};

static const struct config_key keys[] = {
	{ CONFIG_CHECK_KEY("min_speed", NUMBER, struct link_settings, min_speed_mbps) },
	{ CONFIG_CHECK_KEY("min_count", NUMBER, struct link_settings, min_count),
	  .positive = true },
	{ CONFIG_CHECK_KEY("may_be_down", BOOL, struct link_settings, may_be_down) },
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

static void compare_speed(struct probe *probe, const char *name, unsigned expected)
{
	unsigned speed = read_speed_mbps(probe, name);

	probe_found(probe, "%u Mb/s", speed);
	if (speed == 0)
		probe_fail(probe, "expected %u Mb/s, found no speed", expected);
	else if (speed < expected)
		probe_fail(probe, "expected %u Mb/s, found %u Mb/s", expected, speed);
}

static void judge(struct probe *probe, const char *name)
{
	const struct link_settings *settings = probe->check->settings;
	char state[32];
	int rc = read_state(probe, name, state);
	if (rc < 0) {
		probe_fail(probe, "expected %s, found: %s", settings->may_be_down ? "a link" : "up",
			   rc == -ENOENT ? "no such interface" : strerror(-rc));
		return;
	}

	bool is_up = strcmp(state, "up") == 0;
	probe_found(probe, "%s", ESCAPED(state));
	if (!is_up && !settings->may_be_down)
		probe_fail(probe, "expected up, found %s", ESCAPED(state));
	else if (is_up && settings->min_speed_mbps > 0)
		compare_speed(probe, name, settings->min_speed_mbps);
}

/* Cut PATH, a file of an interface, and return the interface's name. */
static const char *interface_of(char *path)
{
	*strrchr(path, '/') = '\0';
	return strrchr(path, '/') + 1;
}

static void run(struct probe *probe)
{
	const struct link_settings *settings = probe->check->settings;
	const char *title = probe->check->head.title;
	auto_strings struct strings names = { 0 };
	auto_glob glob_t states = { 0 };

	if (!bounds_is_glob(title) && settings->min_count == 0) {
		judge(probe, title);
		return;
	}

	/* The folder also holds files that are no interfaces, such as bonding_masters. */
	probe_glob(probe, TEXT(NET "/%s/operstate", title), &states);
	for (size_t i = 0; i < states.gl_pathc; i++)
		if (strings_add(&names, interface_of(states.gl_pathv[i])) < 0)
			probe_fail(probe, "cannot list the interfaces: %s", strerror(ENOMEM));
	bounds_expect_count(probe, &names, settings->min_count, judge);
}

/* Only interfaces with hardware are suggested, because virtual ones come and go with containers. */
static void suggest(const struct probe *probe, FILE *out)
{
	auto_glob glob_t devices = { 0 };
	char state[32];

	probe_glob(probe, NET "/*/device", &devices);
	for (size_t i = 0; i < devices.gl_pathc; i++) {
		const char *name = interface_of(devices.gl_pathv[i]);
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
