/*
 * cpus: the node has all of its sockets, cores and threads online. Not from /proc/cpuinfo, which
 * interrupts every CPU: this reads one small file, and one more for each socket and each core.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "health/kernel.h"
#include "health/probe.h"
#include "sys/file.h"
#include "sys/scope.h"

#define CPUS "/sys/devices/system/cpu"
#define SOCKETS "core_siblings_list"
#define CORES "thread_siblings_list"
#define THREADS NULL

static int read_list(int cpus_fd, const char *name, struct cpu_list *list)
{
	static char text[CPU_LIST_MAX * sizeof("16383")];
	ssize_t length = file_read(cpus_fd, name, text, sizeof(text));

	return length < 0 ? (int)length : cpu_list_parse(text_trim(text), list);
}

/* How many groups the online CPUs form, where the file SIBLINGS lists a CPU's group. Or -errno. */
static int count(const struct probe *probe, const char *siblings)
{
	struct cpu_list online = { 0 };
	struct cpu_list counted = { 0 };
	char path[PATH_MAX];
	int groups = 0;

	(void)text_format(path, sizeof(path), "%s" CPUS, probe->root);
	auto_close int cpus_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int rc = cpus_fd < 0 ? -errno : read_list(cpus_fd, "online", &online);

	for (unsigned cpu = 0; cpu < CPU_LIST_MAX && rc == 0; cpu++) {
		if (!online.has[cpu] || counted.has[cpu])
			continue;
		groups++;
		if (siblings) {
			(void)text_format(path, sizeof(path), "cpu%u/topology/%s", cpu, siblings);
			rc = read_list(cpus_fd, path, &counted);
		}
	}
	return rc < 0 ? rc : groups;
}

static void compare(struct probe *probe, const char *what, unsigned expected, const char *siblings)
{
	if (expected == 0)
		return;

	int found = count(probe, siblings);
	if (found < 0)
		probe_fail(probe, "cannot count %s in " CPUS ": %s", what, strerror(-found));
	else if ((unsigned)found != expected)
		probe_fail(probe, "expected %u %s, found %d", expected, what, found);
	else
		probe_found(probe, "%d %s", found, what);
}

static void run(struct probe *probe)
{
	compare(probe, "sockets", probe->check->cpus.sockets, SOCKETS);
	compare(probe, "cores", probe->check->cpus.cores, CORES);
	compare(probe, "threads", probe->check->cpus.threads, THREADS);
}

static void suggest(const struct probe *probe, FILE *out)
{
	int sockets = count(probe, SOCKETS);
	int cores = count(probe, CORES);

	if (sockets > 0 && cores > 0)
		(void)fprintf(out, "cpus { sockets = %d  cores = %d  threads = %d }\n", sockets,
			      cores, count(probe, THREADS));
}

const struct check_kind cpus_probe = { run, suggest };
