/* The device check: a glob matches the right number of files, and only jobs hold them open. */
#include <string.h>

#include "check/kind.h"
#include "cleanup/exempt.h"
#include "slurm/cgroup_path.h"
#include "sys/proc.h"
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

/*
 * Whether a user's process runs outside any job. What the cleanup spares does not count, since
 * exempt accounts run the daemons that look after a GPU. Nor does a process whose cgroup cannot be
 * read.
 */
static bool is_outside_jobs(const struct config *config, int proc_fd,
			    const struct proc_status *status)
{
	struct cgroup_name job;
	char why[TEXT_MAX];

	return !rules_uid_is_exempt(config, status->uid, why) &&
	       cgroup_path_of_process(proc_fd, &job) == CGROUP_OUTSIDE &&
	       exempt_find_protection(config, proc_fd, status) == UNPROTECTED;
}

/* This may ask the name service, so it is called only for a process that holds a device. */
static bool is_surely_not_exempt(const struct run *run, uid_t uid)
{
	struct account account;

	exempt_look_up(run, &(struct job){ .uid = uid }, &account);
	return account.exemption == NOT_EXEMPT;
}

/* /proc names an open file by its own path, not by the link that it was opened through. */
static void resolve_links(glob_t *devices)
{
	for (size_t i = 0; i < devices->gl_pathc; i++) {
		char *resolved = realpath(devices->gl_pathv[i], NULL);
		if (resolved) {
			free(devices->gl_pathv[i]);
			devices->gl_pathv[i] = resolved;
		}
	}
}

static void find_holder_outside_jobs(struct probe *probe, glob_t *devices)
{
	auto_pids struct pids pids = { 0 };
	int rc = proc_list(&pids);
	if (rc < 0) {
		probe_fail(probe, "cannot read /proc: %s", strerror(-rc));
		return;
	}

	resolve_links(devices);
	for (size_t i = 0; i < pids.count; i++) {
		struct proc_status status;
		auto_close int proc_fd = proc_open_status(pids.items[i], &status);
		if (proc_fd < 0 || !is_outside_jobs(probe->config, proc_fd, &status))
			continue;

		const char *held =
			proc_find_open_file(proc_fd, devices->gl_pathv, devices->gl_pathc, 0);
		if (held && is_surely_not_exempt(probe->run, status.uid)) {
			probe_fail(probe,
				   "expected only jobs to hold %s, found pid %d (%s) of uid %u",
				   ESCAPED(held), pids.items[i], ESCAPED(status.name), status.uid);
			return;
		}
	}
}

static void run(struct probe *probe)
{
	const struct device_settings *settings = probe->check->settings;
	auto_glob glob_t devices = { 0 };

	probe_glob(probe, probe->check->head.title, &devices);
	probe_found(probe, "%zu present", devices.gl_pathc);
	if (settings->count > 0 && devices.gl_pathc != settings->count)
		probe_fail(probe, "expected %u, found %zu", settings->count, devices.gl_pathc);
	else if (devices.gl_pathc == 0)
		probe_fail(probe, "expected at least 1, found 0");
	if (settings->held_only_by_jobs && devices.gl_pathc > 0)
		find_holder_outside_jobs(probe, &devices);
}

static void suggest(const struct probe *probe, FILE *out)
{
	static const char *const globs[] = { "/dev/nvidia[0-9]*", "/dev/dri/renderD*",
					     "/dev/infiniband/uverbs*" };

	for (size_t i = 0; i < ARRAY_SIZE(globs); i++) {
		auto_glob glob_t devices = { 0 };

		probe_glob(probe, globs[i], &devices);
		if (devices.gl_pathc > 0)
			(void)fprintf(out, "device '%s' { count = %zu }\n", globs[i],
				      devices.gl_pathc);
	}
}

const struct check_kind check_kind_device = {
	.section = { CONFIG_CHECK_SECTION("device", keys, struct device_settings),
		     .validate_title = config_validate_path },
	.run = run,
	.suggest = suggest,
};
