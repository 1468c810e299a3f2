/*
 * The cpus check: all of the node's sockets, cores and threads are online. It reads a few small
 * files in /sys however large the node is, because reading /proc/cpuinfo interrupts every CPU.
 */
#include "check/kind_cpus.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "sys/file.h"
#include "sys/scope.h"

#define CPUS "/sys/devices/system/cpu"
#define SOCKET "core_siblings_list"
#define CORE "thread_siblings_list"

enum {
	CPU_LIST_MAX = 16384 /* twice what Linux can be built for */
};

struct cpus_settings {
	unsigned sockets; /* each is the count for the whole node */
	unsigned cores;
	unsigned threads;
};

static const struct config_key keys[] = {
	{ CONFIG_CHECK_KEY("sockets", NUMBER, struct cpus_settings, sockets), .positive = true },
	{ CONFIG_CHECK_KEY("cores", NUMBER, struct cpus_settings, cores), .positive = true },
	{ CONFIG_CHECK_KEY("threads", NUMBER, struct cpus_settings, threads), .positive = true },
	{},
};

struct cpu_list {
	int count;
	bool has[CPU_LIST_MAX];
};

/* Add the CPUs of TEXT, such as "0-95,192-287", to LIST. Returns 0 or -EBADMSG. */
static int cpu_list_parse(const char *text, struct cpu_list *list)
{
	do {
		uint64_t first = 0;
		if (!probe_take_number(&text, CPU_LIST_MAX - 1, &first))
			return -EBADMSG;

		uint64_t last = first;
		if (*text == '-') {
			text++;
			if (!probe_take_number(&text, CPU_LIST_MAX - 1, &last) || last < first)
				return -EBADMSG;
		}
		for (uint64_t cpu = first; cpu <= last; cpu++) {
			list->count += !list->has[cpu];
			list->has[cpu] = true;
		}
	} while (*text++ == ',');
	return text[-1] == '\0' ? 0 : -EBADMSG;
}

static int read_list(int cpus_fd, const char *name, struct cpu_list *list)
{
	static char text[CPU_LIST_MAX * sizeof("16383")];
	ssize_t length = file_read(cpus_fd, name, text, sizeof(text));

	return length < 0 ? (int)length : cpu_list_parse(text_trim(text), list);
}

/* How many CPUs the file NAME lists, or -errno. */
static int count_listed(int cpus_fd, const char *name)
{
	struct cpu_list list = { 0 };

	return read_list(cpus_fd, name, &list) ?: list.count;
}

/* How many sockets or cores the ONLINE CPUs form. A CPU's FILE lists those in its group. */
static int count_groups(int cpus_fd, const struct cpu_list *online, const char *file)
{
	struct cpu_list counted = { 0 };
	int groups = 0;

	for (int cpu = 0; cpu < CPU_LIST_MAX; cpu++) {
		if (!online->has[cpu] || counted.has[cpu])
			continue;

		int rc = read_list(cpus_fd, TEXT("cpu%d/topology/%s", cpu, file), &counted);
		if (rc < 0)
			return rc;
		groups++;
	}
	return groups;
}

/*
 * Cores differ in size only where a CPU is offline, or on a chip with two kinds, whose small ones
 * are numbered last. Otherwise the size of one core gives the count.
 */
static int count_cores(int cpus_fd, const struct cpu_list *online)
{
	int size = count_listed(cpus_fd, "cpu0/topology/" CORE);

	if (size > 0 && online->count % size == 0 &&
	    count_listed(cpus_fd, "present") == online->count &&
	    count_listed(cpus_fd, TEXT("cpu%d/topology/" CORE, online->count - 1)) == size)
		return online->count / size;
	return count_groups(cpus_fd, online, CORE);
}

struct topology topology_read(const struct probe *probe)
{
	struct cpu_list online = { 0 };
	auto_close int cpus_fd =
		open(TEXT("%s" CPUS, probe->root), O_PATH | O_DIRECTORY | O_CLOEXEC);

	int rc = cpus_fd < 0 ? -errno : read_list(cpus_fd, "online", &online);
	if (rc < 0)
		return (struct topology){ rc, rc, rc };
	return (struct topology){ .sockets = count_groups(cpus_fd, &online, SOCKET),
				  .cores = count_cores(cpus_fd, &online),
				  .threads = online.count };
}

static void compare(struct probe *probe, const char *what, unsigned expected, int found)
{
	if (expected == 0)
		return;

	if (found < 0)
		probe_fail(probe, "cannot count %s in " CPUS ": %s", what, strerror(-found));
	else if ((unsigned)found != expected)
		probe_fail(probe, "expected %u %s, found %d", expected, what, found);
	else
		probe_found(probe, "%d %s", found, what);
}

static void run(struct probe *probe)
{
	const struct cpus_settings *settings = probe->check->settings;
	struct topology found = topology_read(probe);

	compare(probe, "sockets", settings->sockets, found.sockets);
	compare(probe, "cores", settings->cores, found.cores);
	compare(probe, "threads", settings->threads, found.threads);
}

static void suggest(const struct probe *probe, FILE *out)
{
	struct topology found = topology_read(probe);

	if (found.sockets > 0 && found.cores > 0)
		(void)fprintf(out, "cpus { sockets = %d  cores = %d  threads = %d }\n",
			      found.sockets, found.cores, found.threads);
}

const struct check_kind check_kind_cpus = {
	.section = { CONFIG_CHECK_SECTION("cpus", keys, struct cpus_settings) },
	.run = run,
	.suggest = suggest,
};
