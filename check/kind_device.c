/* The device check: a glob matches the right number of files, and only jobs hold them open. */
#include <string.h>

#include "check/kind.h"
#include "cleanup/exempt.h"
#include "slurm/cgroup_path.h"
#include "sys/process.h"
#include "sys/scope.h"

struct device_settings {
	unsigned count; /* 0 means at least one */
	bool held_only_by_jobs;
};

static const struct config_key keys[] = {
	{ CONFIG_CHECK_KEY("count", NUMBER, struct device_settings, count), .positive = true },
	{ CONFIG_CHECK_KEY("held_only_by_jobs", BOOL, struct device_settings, held_only_by_jobs),
	  .default_text = "no" },
	{},
};

/* What the cleanup spares does not count, nor does a process whose cgroup cannot be read. */
static bool is_outside_jobs(const struct config *config, const struct process *process,
			    enum condor_jobs *condor)
{
	int proc_fd = process_live_fd(process);
	struct cgroup_name job;

	return cgroup_path_of_process(proc_fd, &job) == CGROUP_OUTSIDE &&
	       exempt_find_protection(config, proc_fd, &process->status, condor) == UNPROTECTED;
}

/* This may ask the name service, so it is called only for a process that holds a device. */
static bool is_surely_not_exempt(const struct run *run, uid_t uid)
{
	struct account account;

	exempt_look_up(run, &(struct job){ .uid = uid }, &account);
	return account.exemption == NOT_EXEMPT;
}

/*
 * Fill DEVICES with the paths that PATTERN matches, leaving out links that lead nowhere. Links are
 * resolved, because /proc names an open file by its own path. Returns 0 or -ENOMEM.
 */
static int list_devices(const struct probe *probe, const char *pattern, struct strings *devices)
{
	auto_glob glob_t matches = { 0 };
	char path[PATH_MAX];
	int rc = 0;

	probe_glob(probe, pattern, &matches);
	for (size_t i = 0; rc == 0 && i < matches.gl_pathc; i++)
		if (realpath(matches.gl_pathv[i], path))
			rc = strings_add(devices, path);
	return rc;
}

static void find_holder_outside_jobs(struct probe *probe, const struct strings *devices)
{
	auto_pids struct pids pids = { 0 };
	enum condor_jobs condor = CONDOR_NOT_ASKED;
	int rc = proc_list(&pids);
	if (rc < 0) {
		probe_fail(probe, "cannot read /proc: %s", strerror(-rc));
		return;
	}

	for (size_t i = 0; i < pids.count; i++) {
		auto_process struct process process = PROCESS_CLOSED(pids.items[i]);
		const struct proc_status *status = &process.status;
		char why[TEXT_MAX];

		/* Exempt accounts run the daemons that look after a GPU. */
		if (process_open(&process) < 0 ||
		    rules_uid_is_exempt(probe->config, status->uid, why) ||
		    !is_outside_jobs(probe->config, &process, &condor))
			continue;

		const char *held = process_find_device(&process, devices);
		if (held && is_surely_not_exempt(probe->run, status->uid)) {
			probe_fail(probe,
				   "expected only jobs to hold %s, found pid %d (%s) of uid %u",
				   ESCAPED(held), process.pid, ESCAPED(status->name), status->uid);
			return;
		}
	}
}

static void run(struct probe *probe)
{
	const struct device_settings *settings = probe->check->settings;
	auto_strings struct strings devices = { 0 };
	int rc = list_devices(probe, probe->check->head.title, &devices);
	if (rc < 0) {
		probe_fail(probe, "cannot list the devices: %s", strerror(-rc));
		return;
	}

	probe_found(probe, "%zu present", devices.count);
	if (settings->count > 0 && devices.count != settings->count)
		probe_fail(probe, "expected %u, found %zu", settings->count, devices.count);
	else if (devices.count == 0)
		probe_fail(probe, "expected at least 1, found 0");
	if (settings->held_only_by_jobs && devices.count > 0)
		find_holder_outside_jobs(probe, &devices);
}

static void suggest(const struct probe *probe, FILE *out)
{
	static const char *const globs[] = { "/dev/nvidia[0-9]*", "/dev/dri/renderD*",
					     "/dev/infiniband/uverbs*" };

	for (size_t i = 0; i < ARRAY_SIZE(globs); i++) {
		auto_strings struct strings devices = { 0 };

		if (list_devices(probe, globs[i], &devices) == 0 && devices.count > 0)
			(void)fprintf(out, "device '%s' { count = %zu }\n", globs[i],
				      devices.count);
	}
}

const struct check_kind check_kind_device = {
	.section = { CONFIG_CHECK_SECTION("device", keys, struct device_settings),
		     .validate_title = config_validate_path },
	.run = run,
	.suggest = suggest,
};
