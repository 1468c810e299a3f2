/*
 * The infiniband check: a port is active and fast enough. The title is DEVICE:PORT, or DEVICE for
 * port 1.
 */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "check/kind.h"

#define DEVICES "/sys/class/infiniband"

struct infiniband_settings {
	unsigned min_rate_gbps;
};

static const struct config_key keys[] = {
	{ CONFIG_CHECK_KEY("min_rate", NUMBER, struct infiniband_settings, min_rate_gbps) },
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

static int read_port(const struct probe *probe, const char *title, struct port *port)
{
	int length = (int)strcspn(title, ":");
	char folder[PATH_MAX];

	*port = (struct port){ 0 };
	(void)text_format(folder, sizeof(folder), DEVICES "/%.*s/ports/%s", length, title,
			  title[length] ? title + length + 1 : "1");

	int rc = probe_read(probe, port->state, sizeof(port->state), "%s/state", folder);
	port->active = rc == 0 && text_after(port->state, "4:");
	if (port->active && (probe_read(probe, port->rate, sizeof(port->rate), "%s/rate", folder) ||
			     port_rate_parse(port->rate, &port->rate_gbps)))
		(void)text_copy(port->rate, sizeof(port->rate), "no rate");
	return rc;
}

static void run(struct probe *probe)
{
	const struct infiniband_settings *settings = probe->check->settings;
	unsigned expected = settings->min_rate_gbps;
	struct port port;
	int rc = read_port(probe, probe->check->head.title, &port);

	if (rc < 0)
		probe_fail(probe, "expected ACTIVE, found: %s",
			   rc == -ENOENT ? "no such port" : strerror(-rc));
	else if (!port.active)
		probe_fail(probe, "expected ACTIVE, found %s",
			   ESCAPED(port.state + strspn(port.state, "0123456789: ")));
	else if (port.rate_gbps < expected)
		probe_fail(probe, "expected %u Gb/sec, found %s", expected, ESCAPED(port.rate));
	else
		probe_found(probe, "ACTIVE, %s", ESCAPED(port.rate));
}

static void suggest(const struct probe *probe, FILE *out)
{
	auto_glob glob_t ports = { 0 };
	char title[PATH_MAX];
	struct port port;

	probe_glob(probe, DEVICES "/*/ports/*", &ports);
	for (size_t i = 0; i < ports.gl_pathc; i++) {
		const char *device = ports.gl_pathv[i] + strlen(probe->root) + strlen(DEVICES "/");

		(void)text_format(title, sizeof(title), "%.*s:%s", (int)strcspn(device, "/"),
				  device, strrchr(device, '/') + 1);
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
