/* The gpu check: all GPUs are there, answer, and report nothing that would spoil the next job. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "check/gpu_verdict.h"
#include "check/gpu_xids.h"
#include "gpu/driver.h"
#include "sys/child.h"
#include "sys/scope.h"
#include "sys/units.h"

enum {
	HEALTH_TOPICS = GPU_ECC | GPU_REMAPPING | GPU_SLOWDOWN | GPU_NVLINK | GPU_PCIE | GPU_XID,
	REPORT_MS = 1000, /* after the timeout, to kill the reader and say what is known */
	MAX_XID = 999999,
};

static const struct config_choice vendors[] = {
	{ "nvidia", GPU_NVIDIA },
	{ "amd", GPU_AMD },
	{},
};

static const struct config_choice topics[] = {
	{ "ecc", GPU_ECC },
	{ "remapping", GPU_REMAPPING },
	{ "slowdown", GPU_SLOWDOWN },
	{ "nvlink", GPU_NVLINK },
	{ "pcie", GPU_PCIE },
	{ "xid", GPU_XID },
	{},
};

static const struct config_choice resettable[] = {
	{ "compute_mode", GPU_COMPUTE_MODE },
	{ "clocks", GPU_CLOCKS },
	{ "power_limit", GPU_POWER_LIMIT },
	{},
};

static const char *validate_xid(char *text)
{
	int64_t number;

	return number_parse(text, 1, MAX_XID, &number) < 0 ? "not the number of an Xid or SXid"
							   : NULL;
}

#define KEY(key, type) CONFIG_CHECK_KEY(#key, type, struct gpu_settings, key)

static const struct config_key keys[] = {
	{ KEY(vendor, CHOICE), .default_text = "nvidia", .choices = vendors },
	{ KEY(count, NUMBER), .positive = true },
	{ KEY(nvlinks, NUMBER), .positive = true },
	{ KEY(ignore, FLAGS), .default_text = "", .choices = topics },
	{ KEY(xids, LIST), .default_text = "", .validate = validate_xid },
	{ KEY(ignore_xids, LIST), .default_text = "", .validate = validate_xid },
	{ KEY(max_memory_left, SIZE_OR_PERCENT), .default_text = "256M" },
	{ KEY(reset, FLAGS), .default_text = "", .choices = resettable },
	{},
};

/* A bad GPU must not wait for the next periodic check. Without persistence mode, NVML is slow. */
static const struct config_default defaults[] = {
	{ "when", "epilog periodic" },
	{ "timeout", "20s" },
	{},
};

static const char *validate(const void *record)
{
	const struct config_check *check = record;
	const struct gpu_settings *settings = check->settings;

	if (settings->vendor == GPU_AMD && (settings->nvlinks || settings->reset ||
					    settings->xids.count || settings->ignore_xids.count))
		return "nvlinks, xids, ignore_xids and reset are only for vendor = nvidia";
	return settings->count > GPUS_MAX ? "count can be at most 64" : NULL;
}

/* The reader is a child of its own, so that if it hangs, the Xid that led to that is still told. */
static int read_gpus(struct probe *probe, struct gpus *gpus)
{
	const struct gpu_settings *settings = probe->check->settings;
	struct deadline deadline = probe->deadline;
	struct child child;

	probe->deadline = deadline_earlier(
		probe->limit, deadline_in((int64_t)deadline_left_ms(deadline) + REPORT_MS));
	pid_t pid = child_fork(&child);
	if (pid == 0) {
		gpus_leave_job(probe->run);
		child_exit(gpus_read(gpus, settings->vendor, probe->root,
				     HEALTH_TOPICS & ~settings->ignore));
	}

	int rc = pid < 0 ? pid : child_wait(&child, deadline);
	if (child_kill(&child) == -EBUSY)
		probe->stuck = pid;
	/* If other work has used up the time, the runner decides what that says about the GPUs. */
	probe->timed_out = rc == -ETIMEDOUT && deadline_passed(probe->limit);
	return rc;
}

static void check(struct probe *probe, struct gpus *gpus)
{
	const struct gpu_settings *settings = probe->check->settings;
	bool wants_xids = settings->vendor == GPU_NVIDIA && !(settings->ignore & GPU_XID);
	auto_log_cursor struct log_cursor cursor = { 0 };
	struct record before;
	uint64_t reported = 0;
	char text[TEXT_MAX];

	int rc = read_gpus(probe, gpus);
	int log_rc = wants_xids ? log_cursor_open(&cursor, probe, 0, &before) : 0;
	if (wants_xids && log_rc == 0)
		log_rc = gpu_xids_check(&cursor, &before, gpus, &reported);

	if (rc < 0)
		probe_fail(probe, "%s", gpus_explain(gpus, rc, text));
	else
		gpu_verdict_give(probe, gpus, reported);
	if (log_rc < 0)
		probe_fail(probe, "cannot read Xids from " KMSG_PATH ": %s", strerror(-log_rc));
}

static void run(struct probe *probe)
{
	struct gpus *gpus = shared_alloc(sizeof(*gpus));

	if (gpus)
		check(probe, gpus);
	else
		probe_fail(probe, "cannot ask the driver: %s", strerror(ENOMEM));
	shared_free(gpus, sizeof(*gpus));
}

static void suggest(const struct probe *probe, FILE *out)
{
	for (const struct config_choice *vendor = vendors; vendor->name; vendor++) {
		struct gpus gpus;
		if (gpus_read(&gpus, (enum gpu_vendor)vendor->value, probe->root, GPU_NVLINK) < 0 ||
		    gpus.count == 0)
			continue;

		unsigned nvlinks = UINT_MAX;
		for (size_t i = 0; i < gpus.count; i++)
			nvlinks = MIN(nvlinks, gpus.items[i].nvlinks_up);
		(void)fprintf(out, GPU_SECTION " { vendor = %s  count = %zu%s }\n", vendor->name,
			      gpus.count, nvlinks ? TEXT("  nvlinks = %u", nvlinks) : "");
		return;
	}
}

const struct check_kind check_kind_gpu = {
	.section = { CONFIG_CHECK_SECTION(GPU_SECTION, keys, struct gpu_settings),
		     .defaults = defaults, .validate = validate },
	.run = run,
	.suggest = suggest,
	.needs_own_child = true,
};
