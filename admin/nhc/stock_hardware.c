/* NHC's checks of processors, memory and networks. */
#include <string.h>
#include <sys/param.h>

#include "admin/nhc/section.h"
#include "admin/nhc/stock.h"
#include "sys/scope.h"

#define MAD_VERSION "/sys/class/infiniband_mad/abi_version"

enum {
	MAX_SOCKETS = 16
};

struct kib_range {
	uint64_t min;
	uint64_t max;
};

static void cpuinfo(struct nhc_line *line)
{
	static const char *const keys[] = { "sockets", "cores", "threads" };
	const char *sockets = line_word(line, 1);
	/* Where /proc/cpuinfo names no sockets, as on ARM, NHC counts each thread as one. */
	bool only_threads = *sockets && strcmp(sockets, line_word(line, 3)) == 0 &&
			    line_number(line, sockets) > MAX_SOCKETS;

	section_open(line, "cpus", NULL);
	for (size_t i = only_threads ? 2 : 0; i < ARRAY_SIZE(keys); i++)
		if (*line_word(line, i + 1))
			section_set_number(line, keys[i],
					   line_number(line, line_word(line, i + 1)));
}

/* The totals that pass "MIN MAX [FUDGE]". A percentage is one of what the node has. */
static struct kib_range read_range(struct nhc_line *line)
{
	uint64_t min = line_kib(line, line_word(line, 1));
	uint64_t max = line_kib(line, line_word(line, 2));
	const char *fudge = line_word(line, 3);

	if (!strchr(fudge, '%')) {
		uint64_t kib = *fudge ? line_kib(line, fudge) : 0;

		return (struct kib_range){ min - MIN(min, kib), max + kib };
	}

	uint64_t percent = line_percent(line, fudge);
	if (percent == 100)
		line_refuse(line, "a fudge factor of 100%% checks nothing");
	return (struct kib_range){ howmany(min * 100, 100 + percent),
				   max * 100 / MAX(100 - percent, 1) };
}

static void set_range(struct nhc_line *line, const char *key, struct kib_range range)
{
	if (range.min > 0)
		section_set_kib(line, TEXT("min_%s", key), range.min);
	section_set_kib(line, TEXT("max_%s", key), range.max);
}

static void physmem(struct nhc_line *line)
{
	section_open(line, "memory", NULL);
	set_range(line, "total", read_range(line));
}

static void mem(struct nhc_line *line)
{
	section_open(line, "memory", NULL);
	set_range(line, "total_with_swap", read_range(line));
}

static void swap(struct nhc_line *line)
{
	struct kib_range range = read_range(line);

	section_open(line, "swap", NULL);
	if (range.max == 0)
		section_set(line, "forbidden", "yes");
	else
		set_range(line, "total", range);
}

static void set_least(struct nhc_line *line, const char *kind, const char *key)
{
	section_open(line, kind, NULL);
	section_set_kib(line, key, line_kib(line, line_word(line, 1)));
}

static void physmem_free(struct nhc_line *line)
{
	set_least(line, "memory", "min_free");
}

static void mem_free(struct nhc_line *line)
{
	set_least(line, "memory", "min_free_with_swap");
}

static void swap_free(struct nhc_line *line)
{
	set_least(line, "swap", "min_free");
}

static void ib(struct nhc_line *line)
{
	const char *rate = line_word(line, 1);
	const char *port = line_word(line, 2);

	/* NHC also wants the module without which InfiniBand's own tools do not work. */
	if (!section_exists(line, "file", MAD_VERSION))
		section_open(line, "file", MAD_VERSION);
	section_open(line, "infiniband", *port ? port : "*:*");
	if (!*port)
		section_set(line, "min_count", "1");
	if (*rate)
		section_set_number(line, "rate",
				   strcmp(rate, "2.5") == 0 ? 2 : line_number(line, rate));
}

/* NHC asks only that the interface exists. */
static void eth(struct nhc_line *line)
{
	section_open(line, "link", line_word(line, 1));
	section_set(line, "may_be_down", "yes");
}

/* A limit is a number, or a multiple of a count of CPUs such as "2 per core". */
static void loadavg(struct nhc_line *line)
{
	static const char *const keys[] = { "limit_1m", "limit_5m", "limit_15m" };
	const char *shared_per = NULL;

	line->counts_cpus = false;
	section_open(line, "load", NULL);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const char *limit = line_word(line, i + 1);
		int length = (int)strcspn(limit, " ");
		const char *per = text_after(limit + length, " per ") ?: "node";

		if (!*limit)
			continue;
		if (shared_per && strcmp(per, shared_per) != 0)
			line_refuse(line, "its limits are not all multiples of the same count");
		shared_per = per;
		section_set_number(line, keys[i], line_number(line, TEXT("%.*s", length, limit)));
	}
	if (shared_per && strcmp(shared_per, "node") != 0)
		section_set_text(line, "per", shared_per);
}

const struct stock_check stock_hardware[] = {
	{ "check_hw_cpuinfo", .translate = cpuinfo },
	{ "check_hw_physmem", .translate = physmem },
	{ "check_hw_mem", .translate = mem },
	{ "check_hw_swap", .translate = swap },
	{ "check_hw_physmem_free", .translate = physmem_free },
	{ "check_hw_mem_free", .translate = mem_free },
	{ "check_hw_swap_free", .translate = swap_free },
	{ "check_hw_ib", .translate = ib },
	{ "check_hw_eth", .translate = eth },
	{ "check_ps_loadavg", .translate = loadavg },
	{ "check_hw_gm", .refusal = "no check knows Myrinet; link finds its interface" },
	{ "check_hw_mcelog",
	  .refusal = "no check asks mcelog; kernel_log can count the kernel's machine checks" },
	{ "check_net_socket",
	  .refusal = "no check lists sockets; a command can match ss's output" },
	{},
};
