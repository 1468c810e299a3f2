/* The device check: a glob matches the right number of files, and only jobs hold them open. */
#include <fcntl.h>
#include <linux/kcmp.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "check/kind.h"
#include "cleanup/exempt.h"
#include "slurm/cgroup_path.h"
#include "sys/file.h"
#include "sys/proc.h"
#include "sys/scope.h"

enum {
	MAX_MAPS_BYTES = 64 << 20
};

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
 * Whether a thread runs outside any job. What the cleanup spares does not count, nor does a thread
 * whose cgroup cannot be read.
 */
static bool is_outside_jobs(const struct config *config, int proc_fd,
			    const struct proc_status *status, enum condor_jobs *condor)
{
	struct cgroup_name job;

	return cgroup_path_of_process(proc_fd, &job) == CGROUP_OUTSIDE &&
	       exempt_find_protection(config, proc_fd, status, condor) == UNPROTECTED;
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

/* The type and the numbers of the device NAME, or 0 for any other file. This asks no server. */
static uint64_t device_number(int dir_fd, const char *name)
{
	struct statx file;

	if (statx(dir_fd, name, AT_STATX_DONT_SYNC, STATX_TYPE, &file) < 0 ||
	    !(S_ISCHR(file.stx_mode) || S_ISBLK(file.stx_mode)))
		return 0;
	return (uint64_t)(file.stx_mode & S_IFMT) << 48 | (uint64_t)file.stx_rdev_major << 32 |
	       file.stx_rdev_minor;
}

/* A device has another name in a chroot, and after a driver has made its file anew. */
static const char *find_open(int proc_fd, const struct strings *devices)
{
	auto_closedir DIR *fds = folder_open(proc_fd, "fd");
	char target[PATH_MAX];

	for (const char *name = NULL; fds && folder_next(fds, &name) > 0;) {
		ssize_t length = readlinkat(dirfd(fds), name, target, sizeof(target) - 1);

		target[length < 0 ? 0 : length] = '\0';
		uint64_t number = strstr(target, "/dev/") ? device_number(dirfd(fds), name) : 0;
		for (size_t i = 0; i < devices->count; i++)
			if (strcmp(target, devices->items[i]) == 0 ||
			    (number && number == device_number(AT_FDCWD, devices->items[i])))
				return devices->items[i];
	}
	return NULL;
}

/* A mapping holds a device after its descriptor has been closed. */
static const char *find_mapped(int proc_fd, const struct strings *devices)
{
	auto_free char *maps = NULL;

	if (file_load(proc_fd, "maps", MAX_MAPS_BYTES, &maps) < 0)
		return NULL;
	for (size_t i = 0; i < devices->count; i++)
		if (strstr(maps, TEXT(" %s\n", devices->items[i])))
			return devices->items[i];
	return NULL;
}

/*
 * The device that a process holds outside any job, or NULL. Its threads are asked, because a main
 * thread that has ended shows no descriptors, and under cgroup v1 seems to have left its job.
 */
static const char *find_held(const struct config *config, int proc_fd,
			     const struct strings *devices, enum condor_jobs *condor)
{
	auto_closedir DIR *threads = folder_open(proc_fd, "task");
	auto_close int first_fd = -1; /* the first thread that lives */
	const char *held = NULL;
	bool is_stuck = false;
	pid_t first = 0;

	for (pid_t tid; !held && threads && (tid = proc_next(threads)) > 0;) {
		struct proc_status status;
		auto_close int thread_fd = proc_open_status(tid, &status);
		if (thread_fd < 0 || status.state == 'Z')
			continue;
		if (!first && !is_outside_jobs(config, thread_fd, &status, condor))
			return NULL;

		is_stuck |= status.state == 'D';
		/* Threads nearly always share their descriptors, and then one look is enough. */
		if (!first || syscall(SYS_kcmp, first, tid, KCMP_FILES, 0, 0) != 0)
			held = find_open(thread_fd, devices);
		if (!first) {
			first = tid;
			first_fd = take_fd(&thread_fd);
		}
	}
	/* A stuck thread may hold the lock on the process's memory, which reading maps waits for.
	 */
	return held || !first || is_stuck ? held : find_mapped(first_fd, devices);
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
		struct proc_status status;
		char why[TEXT_MAX];
		auto_close int proc_fd = proc_open_status(pids.items[i], &status);
		/* Exempt accounts run the daemons that look after a GPU. */
		if (proc_fd < 0 || rules_uid_is_exempt(probe->config, status.uid, why))
			continue;

		const char *held = find_held(probe->config, proc_fd, devices, &condor);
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
