/* The device check: a glob matches the right number of files, and only jobs hold them open. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "check/kind.h"
#include "cleanup/account.h"
#include "cleanup/shelter.h"
#include "sweep/cgroup_path.h"
#include "sys/file.h"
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
static bool is_outside_jobs(const struct config *config, int proc_fd, struct proc_status *status)
{
	struct cgroup_name job;
	char why[TEXT_MAX];

	return proc_status_read(proc_fd, status) == 0 &&
	       !account_is_plainly_exempt(config, status->uid, why) &&
	       cgroup_path_of_process(proc_fd, &job) == CGROUP_OUTSIDE &&
	       shelter_of(config, proc_fd, status) == SHELTER_NONE;
}

/* This may ask the name service, so it is called only for a process that holds a device. */
static bool is_surely_not_exempt(const struct pass *pass, uid_t uid)
{
	struct account account;

	account_look_up(pass, &(struct job){ .uid = uid }, &account);
	return account.standing == ORDINARY;
}

/* Open files are compared by name, because stat() would hang on one that lies on a dead mount. */
static const char *find_held(int proc_fd, const glob_t *devices)
{
	auto_closedir DIR *fds = folder_open(proc_fd, "fd");
	char target[PATH_MAX];
	const char *name = NULL;

	while (fds && folder_next(fds, &name) > 0) {
		ssize_t length = readlinkat(dirfd(fds), name, target, sizeof(target) - 1);
		target[length < 0 ? 0 : length] = '\0';
		for (size_t i = 0; i < devices->gl_pathc; i++)
			if (strcmp(target, devices->gl_pathv[i]) == 0)
				return devices->gl_pathv[i];
	}
	return NULL;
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
	auto_closedir DIR *proc = folder_open(AT_FDCWD, "/proc");
	if (!proc) {
		probe_fail(probe, "cannot read /proc: %s", strerror(errno));
		return;
	}

	resolve_links(devices);
	for (pid_t pid; (pid = proc_next(proc)) > 0;) {
		struct proc_status status;
		auto_close int proc_fd = proc_open(pid);
		const char *held = proc_fd >= 0 && is_outside_jobs(probe->config, proc_fd, &status)
					   ? find_held(proc_fd, devices)
					   : NULL;
		if (held && is_surely_not_exempt(probe->pass, status.uid)) {
			probe_fail(probe,
				   "expected only jobs to hold %s, found pid %d (%s) of uid %u",
				   ESCAPED(held), pid, ESCAPED(status.name), status.uid);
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
