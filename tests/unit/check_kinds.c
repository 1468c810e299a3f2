/* Each kind of check, on trees laid out as the kernel's Documentation/ABI describes them. */
#include <sys/prctl.h>
#include <unistd.h>

#include "check/kind.h"
#include "check/port_counters.h"
#include "fake_root.h"
#include "sys/scope.h"
#include "tests/unit/config_text.h"

#define CPU "/sys/devices/system/cpu"
#define PORT "/sys/class/infiniband/mlx5_0/ports"
#define NET "/sys/class/net"

TestSuite(check_kinds, .init = fake_root_make, .fini = fake_root_remove);

/* The failure of the one section that FORMAT gives, or "". */
printf_like(1) static const char *failure(const char *format, ...)
{
	static struct probe probe;
	char text[2 * PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	auto_config struct config *config = accepted(text);
	probe = (struct probe){ .config = config, .check = config->checks, .root = fake_root };
	check_kind_of(probe.check->head.section)->run(&probe);
	return probe.failure;
}

static const char *suggestion(const char *name)
{
	const struct check_kind *kind = check_kind_of(config_section_find(name));
	static char text[4096];
	auto_fclose FILE *out = fmemopen(text, sizeof(text), "w");

	setbuf(out, NULL);
	kind->suggest(&(struct probe){ .root = fake_root }, out);
	config_free(accepted(text));
	return text;
}

static void lay_out_cpu(unsigned cpu, const char *file, const char *list)
{
	char name[128];

	(void)text_format(name, sizeof(name), CPU "/cpu%u/topology/%s", cpu, file);
	fake_file(name, "%s\n", list);
}

/* Two sockets of 192 cores. Only the files that may be read are there. */
Test(check_kinds, cpus_counts_768_threads_from_six_files)
{
	fake_file(CPU "/online", "0-767\n");
	fake_file(CPU "/present", "0-767\n");
	lay_out_cpu(0, "core_siblings_list", "0-191,384-575");
	lay_out_cpu(192, "core_siblings_list", "192-383,576-767");
	lay_out_cpu(0, "thread_siblings_list", "0,384");
	lay_out_cpu(767, "thread_siblings_list", "383,767");
	cr_assert_str_empty(failure("cpus { sockets = 2 cores = 384 threads = 768 }"));
	cr_assert_str_eq(failure("cpus { sockets = 4 cores = 384 threads = 384 }"),
			 "expected 4 sockets, found 2, expected 384 threads, found 768");
	cr_assert_str_eq(suggestion("cpus"), "cpus { sockets = 2  cores = 384  threads = 768 }\n");
}

Test(check_kinds, cpus_counts_cores_of_two_sizes)
{
	fake_file(CPU "/online", "0-3\n");
	fake_file(CPU "/present", "0-3\n");
	lay_out_cpu(0, "thread_siblings_list", "0-1");
	lay_out_cpu(2, "thread_siblings_list", "2");
	lay_out_cpu(3, "thread_siblings_list", "3");
	cr_assert_str_eq(failure("cpus { cores = 4 threads = 4 }"), "expected 4 cores, found 3");
}

Test(check_kinds, cpus_counts_a_core_that_is_half_offline)
{
	fake_file(CPU "/online", "0-2,4-5,7\n");
	fake_file(CPU "/present", "0-7\n");
	lay_out_cpu(0, "thread_siblings_list", "0-1");
	lay_out_cpu(2, "thread_siblings_list", "2");
	lay_out_cpu(4, "thread_siblings_list", "4-5");
	lay_out_cpu(5, "thread_siblings_list", "4-5");
	lay_out_cpu(7, "thread_siblings_list", "7");
	cr_assert_str_eq(failure("cpus { cores = 4 threads = 8 }"), "expected 8 threads, found 6");
}

Test(check_kinds, cpus_fails_on_a_list_that_it_cannot_read)
{
	fake_file(CPU "/online", "0-99999\n");
	cr_assert_str_eq(failure("cpus { threads = 4 }"),
			 "cannot count threads in " CPU ": Bad message");
}

Test(check_kinds, memory_is_within_the_tolerance_on_either_side)
{
	fake_file("/proc/meminfo", "MemTotal:       528482304 kB\nMemFree:  1 kB\n"
				   "MemAvailable:    4194304 kB\n");
	cr_assert_str_empty(failure("memory { total = 512G  min_available = 4G }"));
	cr_assert_str_eq(failure("memory { total = 512G  tolerance = 1G }"),
			 "expected 512.0 GiB within 1.0 GiB, found 504.0 GiB");
	cr_assert_str_not_empty(failure("memory { total = 256G }"));
	cr_assert_str_eq(failure("memory { min_available = 8G }"),
			 "expected 8.0 GiB available, found 4.0 GiB");
	cr_assert_str_empty(failure("%s", suggestion("memory")));
}

Test(check_kinds, link_is_up_and_fast_enough)
{
	fake_file(NET "/eth0/operstate", "up\n");
	fake_file(NET "/eth0/speed", "10000\n");
	fake_file(NET "/eth0/device", "\n");
	fake_file(NET "/eth1/operstate", "down\n");
	fake_file(NET "/eth1/device", "\n");
	fake_file(NET "/tun0/operstate", "unknown\n");
	fake_file(NET "/tun0/carrier", "1\n");
	fake_file(NET "/tun0/speed", "-1\n");
	cr_assert_str_empty(failure("link eth0 { min_speed = 10000 }"));
	cr_assert_str_empty(failure("link tun0 {}"));
	cr_assert_str_eq(failure("link eth0 { min_speed = 25000 }"),
			 "expected 25000 Mb/s, found 10000 Mb/s");
	cr_assert_str_eq(failure("link tun0 { min_speed = 1 }"), "expected 1 Mb/s, found no speed");
	cr_assert_str_eq(failure("link eth1 {}"), "expected up, found down");
	cr_assert_str_eq(failure("link eth2 {}"), "expected up, found: no such interface");
	cr_assert_str_eq(suggestion("link"), "link 'eth0' { min_speed = 10000 }\n");
}

Test(check_kinds, infiniband_is_active_and_fast_enough)
{
	fake_file(PORT "/1/state", "4: ACTIVE\n");
	fake_file(PORT "/1/rate", "100 Gb/sec (2X HDR)\n");
	fake_file(PORT "/2/state", "2: INIT\n");
	fake_file(PORT "/2/rate", "2.5 Gb/sec (1X SDR)\n");
	cr_assert_str_empty(failure("infiniband mlx5_0 { min_rate = 100 }"));
	cr_assert_str_eq(failure("infiniband 'mlx5_0:1' { min_rate = 200 }"),
			 "expected 200 Gb/sec, found 100 Gb/sec (2X HDR)");
	cr_assert_str_eq(failure("infiniband 'mlx5_0:2' {}"), "expected ACTIVE, found INIT");
	cr_assert_str_eq(failure("infiniband mlx5_1 {}"), "expected ACTIVE, found: no such port");
	cr_assert_str_eq(suggestion("infiniband"), "infiniband 'mlx5_0:1' { min_rate = 100 }\n");
}

Test(check_kinds, a_glob_wants_every_link_or_a_count_of_them)
{
	fake_file(NET "/bonding_masters", "\n");
	fake_file(NET "/ib0/operstate", "up\n");
	fake_file(NET "/ib1/operstate", "down\n");
	cr_assert_str_eq(failure("link '*' {}"), "ib1: expected up, found down");
	cr_assert_str_empty(failure("link 'ib*' { min_count = 1 }"));
	cr_assert_str_empty(failure("link 'ib[01]' { may_be_down = yes  min_count = 2 }"));
	cr_assert_str_eq(failure("link 'ib?' { min_count = 2 }"),
			 "expected at least 2, found 1, ib1: expected up, found down");
	cr_assert_str_eq(failure("link 'eth*' {}"), "expected at least 1, found 0");
}

Test(check_kinds, a_glob_of_devices_means_their_first_ports)
{
	fake_file(PORT "/1/state", "4: ACTIVE\n");
	fake_file(PORT "/1/rate", "100 Gb/sec (2X HDR)\n");
	fake_file(PORT "/2/state", "1: DOWN\n");
	cr_assert_str_empty(failure("infiniband 'mlx5_*' { rate = 100 }"));
	cr_assert_str_eq(failure("infiniband '*:*' {}"), "mlx5_0:2: expected ACTIVE, found DOWN");
	cr_assert_str_eq(failure("infiniband mlx5_0 { flap_limit = 1 }"),
			 "cannot follow its counters: No such file or directory");
}

Test(check_kinds, a_ports_errors_count_from_the_first_reading_and_for_one_window)
{
	struct port_history history = { 0 };

	cr_assert_eq(port_history_add(&history, (struct port_counts){ 500, 7 }, 0, 1000).errors, 0);
	cr_assert_eq(port_history_add(&history, (struct port_counts){ 503, 7 }, 1, 1000).errors, 3);
	/* The counters were reset. */
	cr_assert_eq(port_history_add(&history, (struct port_counts){ 2, 1 }, 500, 1000).errors, 5);
	cr_assert_eq(port_history_add(&history, (struct port_counts){ 2, 1 }, 1001, 1000).errors,
		     2);

	struct port_counts rise = { 0 };
	for (int64_t now_ms = 2000; now_ms < 9000; now_ms++)
		rise = port_history_add(&history, (struct port_counts){ 2, now_ms }, now_ms, 1000);
	cr_assert(rise.link_downs > 980 && rise.link_downs <= 1000);
}

Test(check_kinds, swap_has_its_size_or_is_forbidden)
{
	fake_file("/proc/meminfo", "MemTotal: 8 kB\nMemAvailable: 4 kB\nSwapTotal: 4194304 kB\n"
				   "SwapFree: 1048576 kB\n");
	cr_assert_str_empty(failure("swap { min_total = 4G  max_total = 4G  min_free = 25%% }"));
	cr_assert_str_eq(failure("swap { forbidden = yes }"), "expected no swap, found 4.0 GiB");
	cr_assert_str_eq(failure("swap { max_total = 2G  min_free = 50%% }"),
			 "expected at most 2.0 GiB in all, found 4.0 GiB, "
			 "expected at least 2.0 GiB free, found 1.0 GiB");
}

Test(check_kinds, load_stays_below_a_limit_for_the_node_or_for_each_cpu)
{
	fake_file("/proc/loadavg", "7.99 8.00 0.05 1/467 12345\n");
	fake_file(CPU "/online", "0-3\n");
	fake_file(CPU "/present", "0-3\n");
	lay_out_cpu(0, "thread_siblings_list", "0-1");
	lay_out_cpu(3, "thread_siblings_list", "2-3");
	cr_assert_str_empty(failure("load { limit_1m = 2  per = thread }"));
	cr_assert_str_eq(failure("load { limit_1m = 2  per = core }"),
			 "expected a 1-minute load below 4, found 7.99");
	cr_assert_str_eq(failure("load { limit_1m = 8  limit_5m = 8 }"),
			 "expected a 5-minute load below 8, found 8.00");
}

Test(check_kinds, mount_has_its_source_and_options)
{
	fake_file("/proc/self/mounts", "nas:/home /home nfs4 ro,vers=4.2,hard 0 0\n");
#define MOUNT "mount /home { must_answer = no  "
	cr_assert_str_empty(failure(MOUNT "type = 'nfs*'  source = 'nas:*'  read_only = yes  "
					  "options = {hard, vers, 'vers=4.2', '!soft', '!har'} }"));
	cr_assert_str_eq(failure(MOUNT "source = '/^old:/'  read_only = no }"),
			 "expected source /^old:/, found nas:/home, expected rw, found ro");
	cr_assert_str_eq(failure(MOUNT "options = {'!hard'} }"),
			 "expected option !hard, found ro,vers=4.2,hard");
}

Test(check_kinds, settings_that_cannot_work_are_refused)
{
	expect_refused("load {}", 1, "it needs limit_1m");
	expect_refused("mount /a { writable = yes  read_only = yes }", 1, "cannot be both");
	expect_refused("mount /a { writable = yes  must_answer = no }", 1, "needs must_answer");
	expect_refused("mount /a { options = {'!'} }", 1, "a pattern is empty");
	expect_refused("file /a { mode = 0888 }", 1, "in octal");
	expect_refused("file /a { device = 1 }", 1, "MAJOR:MINOR");
	expect_refused("command a { run = {/a}  output = {'/(/'} }", 1, "regular expression");
	expect_refused("command a { run = {/a}  exit_code = 256 }", 1, "at most 255");
}

Test(check_kinds, device_counts_what_the_glob_matches)
{
	fake_file("/dev/nvidia0", "\n");
	fake_file("/dev/nvidia10", "\n");
	fake_file("/dev/nvidiactl", "\n");
	cr_assert_eq(symlink("gone", fake_path("/dev/nvidia7")), 0);
	cr_assert_str_empty(failure("device '/dev/nvidia[0-9]*' { count = 2 }"));
	cr_assert_str_eq(failure("device '/dev/nvidia[0-9]*' { count = 8 }"),
			 "expected 8, found 2");
	cr_assert_str_eq(failure("device '/dev/kfd' {}"), "expected at least 1, found 0");
	cr_assert_str_eq(suggestion("device"), "device '/dev/nvidia[0-9]*' { count = 2 }\n");
}

Test(check_kinds, mount_suggests_only_lasting_mounts_of_data)
{
	fake_file("/proc/self/mounts", "a /proc proc rw 0 0\nb /data ext4 rw 0 0\n"
				       "c /data xfs ro 0 0\nd /home autofs rw 0 0\n"
				       "e /home/alice nfs4 rw 0 0\nf /it's nfs rw 0 0\n");
	cr_assert_str_eq(suggestion("mount"), "mount '/data' { type = xfs  writable = no }\n");
}

Test(check_kinds, file_matches_line_by_line)
{
	fake_file("/file", "first\r\nroot:x\r\nlast%cafter", 0);
	cr_assert_str_empty(failure("file '%s/file' { matches = '^root:x$' }", fake_root));
	cr_assert_str_empty(failure("file '%s/file' { matches = '^after$' }", fake_root));
	cr_assert_str_eq(failure("file '%s/file' { matches = 'first.*root' }", fake_root),
			 "expected a line that matches 'first.*root', found none");
	cr_assert_str_eq(failure("file '%s/none' {}", fake_root),
			 "expected a file, found: No such file or directory");
}

Test(check_kinds, process_goes_by_the_kernels_short_name_and_the_user)
{
	cr_assert_eq(prctl(PR_SET_NAME, "tidynode-test-of-a-long-name"), 0);
	cr_assert_str_empty(
		failure("process tidynode-test-of-a-long-name { user = %u }", getuid()));
	cr_assert(text_after(failure("process tidynode-test-of-a-long-name { user = 54321 }"),
			     "expected a process of 54321, found pid "));
	cr_assert_str_eq(failure("process tidynode-test {}"), "expected a process, found none");
}
