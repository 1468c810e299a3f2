/*
 * The infiniband check: a port is active, fast enough and steady. The title is DEVICE:PORT, or
 * DEVICE for port 1, and each part may be a glob.
 */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "check/bounds.h"
#include "check/port_counters.h"
#include "sys/units.h"

#define DEVICES "/sys/class/infiniband"

/* A number that is 0 is not checked. */
struct infiniband_settings {
	unsigned min_rate_gbps;
	unsigned rate_gbps;
	unsigned min_count;
	unsigned error_limit;
	unsigned flap_limit;
	int64_t window_ms;
};

#define KEY(key, type, field) CONFIG_CHECK_KEY(key, type, struct infiniband_settings, field)

static const struct config_key keys[] = {
	{ KEY("min_rate", NUMBER, min_rate_gbps) },
	{ KEY("rate", NUMBER, rate_gbps), .positive = true },
	{ KEY("min_count", NUMBER, min_count), .positive = true },
	{ KEY("error_limit", NUMBER, error_limit), .positive = true },
	{ KEY("flap_limit", NUMBER, flap_limit), .positive = true },
	{ KEY("window", DURATION, window_ms), .default_text = "1h", .positive = true,
	  .needs_unit = true },
	{},
};

struct port {
	char state[32]; /* "4: ACTIVE" */
	char rate[64];	/* "200 Gb/sec (4X HDR)" */
	bool active;
	unsigned rate_gbps;
};

/* Read "200 Gb/sec (4X HDR)" or "2.5 Gb/sec (1X SDR)", rounding down. Returns 0 or -EBADMSG. */
static int port_rate_parse(const char *text, unsigned *rate_gbps)
{
	uint64_t rate = 0;

	if (!probe_take_number(&text, UINT_MAX, &rate) ||
	    !text_after(text + strspn(text, ".0123456789"), " Gb/sec"))
		return -EBADMSG;
	*rate_gbps = (unsigned)rate;
	return 0;
}

/* Returns FOLDER. */
static char *folder_of(char folder[static PATH_MAX], const char *title)
{
	int length = (int)strcspn(title, ":");

	(void)text_format(folder, PATH_MAX, DEVICES "/%.*s/ports/%s", length, title,
			  title[length] ? title + length + 1 : "1");
	return folder;
}
#define FOLDER_OF(title) folder_of((char[PATH_MAX]){ 0 }, (title))

/* Add DEVICE:PORT to TITLES for each port that PATTERN matches. Returns 0 or -ENOMEM. */
static int list_ports(const struct probe *probe, const char *pattern, struct strings *titles)
{
	auto_glob glob_t ports = { 0 };
	int rc = 0;

	probe_glob(probe, FOLDER_OF(pattern), &ports);
	for (size_t i = 0; rc == 0 && i < ports.gl_pathc; i++) {
		const char *device = ports.gl_pathv[i] + strlen(probe->root) + strlen(DEVICES "/");

		rc = strings_add(titles, TEXT("%.*s:%s", (int)strcspn(device, "/"), device,
					      strrchr(device, '/') + 1));
	}
	return rc;
}

static int read_port(const struct probe *probe, const char *title, struct port *port)
{
	const char *folder = FOLDER_OF(title);

	*port = (struct port){ 0 };
	int rc = probe_read(probe, port->state, sizeof(port->state), "%s/state", folder);
	port->active = rc == 0 && text_after(port->state, "4:");
	if (port->active && (probe_read(probe, port->rate, sizeof(port->rate), "%s/rate", folder) ||
			     port_rate_parse(port->rate, &port->rate_gbps)))
		(void)text_copy(port->rate, sizeof(port->rate), "no rate");
	return rc;
}

static void compare_rise(struct probe *probe, const char *what, unsigned limit, uint64_t rise)
{
	const struct infiniband_settings *settings = probe->check->settings;

	if (limit > 0 && rise >= limit)
		probe_fail(probe, "expected fewer than %u %s in %s, found %" PRIu64, limit, what,
			   DURATION_TEXT(settings->window_ms), rise);
}

static void compare_counters(struct probe *probe, const char *title)
{
	const struct infiniband_settings *settings = probe->check->settings;
	struct port_counts rise = { 0 };
	int rc = port_counters_rise(probe, FOLDER_OF(title), settings->window_ms, &rise);

	if (rc < 0)
		probe_fail(probe, "cannot follow its counters: %s", strerror(-rc));
	compare_rise(probe, "errors", settings->error_limit, rise.errors);
	compare_rise(probe, "link drops", settings->flap_limit, rise.link_downs);
}

static void judge(struct probe *probe, const char *title)
{
	const struct infiniband_settings *settings = probe->check->settings;
	unsigned expected = settings->rate_gbps ?: settings->min_rate_gbps;
	struct port port;
	int rc = read_port(probe, title, &port);

	if (rc < 0)
		probe_fail(probe, "expected ACTIVE, found: %s",
			   rc == -ENOENT ? "no such port" : strerror(-rc));
	else if (!port.active)
		probe_fail(probe, "expected ACTIVE, found %s",
			   ESCAPED(port.state + strspn(port.state, "0123456789: ")));
	else if (port.rate_gbps < expected || (settings->rate_gbps && port.rate_gbps > expected))
		probe_fail(probe, "expected %u Gb/sec, found %s", expected, ESCAPED(port.rate));
	else
		probe_found(probe, "ACTIVE, %s", ESCAPED(port.rate));
	if (rc == 0 && (settings->error_limit || settings->flap_limit))
		compare_counters(probe, title);
}

static void run(struct probe *probe)
{
	const struct infiniband_settings *settings = probe->check->settings;
	const char *title = probe->check->head.title;
	auto_strings struct strings titles = { 0 };

	if (!bounds_is_glob(title) && settings->min_count == 0)
		judge(probe, title);
	else if (list_ports(probe, title, &titles) < 0)
		probe_fail(probe, "cannot list the ports: %s", strerror(ENOMEM));
	else
		bounds_expect_count(probe, &titles, settings->min_count, judge);
}

static void suggest(const struct probe *probe, FILE *out)
{
	auto_strings struct strings titles = { 0 };
	struct port port;

	(void)list_ports(probe, "*:*", &titles);
	for (size_t i = 0; i < titles.count; i++) {
		const char *title = titles.items[i];

		if (probe_can_quote(title) && read_port(probe, title, &port) == 0 &&
		    port.rate_gbps > 0)
			(void)fprintf(out, "infiniband '%s' { min_rate = %u }\n", title,
				      port.rate_gbps);
	}
}

const struct check_kind check_kind_infiniband = {
	.section = { CONFIG_CHECK_SECTION("infiniband", keys, struct infiniband_settings),
		     .validate_title = config_validate_word },
	.run = run,
	.suggest = suggest,
};
