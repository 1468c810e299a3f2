/* The forms of an nhc.conf. tests/system/nhc.bats tries what its checks mean. */
#include "admin/nhc/import.h"
#include "slurm/hostlist.h"
#include "tests/unit/config_text.h"

#define ETH "check_hw_eth eth0"
#define LINK "link eth0 { may_be_down = yes  failures = 1 }"

static struct nhc_import imported(const char *text)
{
	struct nhc_import import = { 0 };
	struct config_error error;

	cr_assert_eq(nhc_import(text, strlen(text), &import, &error), 0, "%s", error.cause);
	return import;
}

static const char *reason_of(const json_t *remarks)
{
	return json_string_value(json_object_get(json_array_get(remarks, 0), "reason")) ?: "";
}

static void expect_translated(const char *text, const char *sections)
{
	auto_nhc_import struct nhc_import import = imported(text);

	cr_expect_str_empty(reason_of(import.untranslated), "%s", import.text);
	expect_same(import.text, sections);
}

/* The first line that is left is number LINE. It is kept as a comment, and gives no check. */
static void expect_left(const char *text, int line, const char *reason)
{
	auto_nhc_import struct nhc_import import = imported(text);
	const json_t *first = json_array_get(import.untranslated, 0);

	cr_expect(strstr(reason_of(import.untranslated), reason), "%s", import.text);
	cr_expect_eq(json_integer_value(json_object_get(first, "line")), line, "%s", import.text);
	cr_expect(strstr(import.text, TEXT("# Line %d: ", line)));
	expect_same(import.text, "");
}

static bool holds(const char *hosts, const char *node)
{
	auto_nhc_import struct nhc_import import = imported(TEXT("%s || " ETH, hosts));
	auto_config struct config *config = accepted(import.text);

	cr_assert_eq(config->check_count, 1, "%s", import.text);
	return hostlist_holds(config->checks[0].nodes, node) > 0;
}

Test(nhc_import, reads_a_file_however_it_was_saved)
{
	expect_translated("\xef\xbb\xbf# caf\xe9\r\n\r\n\t*\t||\t" ETH " \r\n", LINK);
	expect_translated("#\r*||check_hw_eth \\\r eth0;", LINK);
	expect_translated("* || check_hw_eth \\\r\n 'eth'\"0\" # the first", LINK);
	expect_translated("# NHC reads on: \\\n* || " ETH "\n", "");
}

Test(nhc_import, reads_host_patterns)
{
	cr_expect(holds("gpu*", "gpu01") && !holds("gpu*", "n1"));
	cr_expect(holds("n[0-300]", "n3") && !holds("n[0-300]", "n30"));
	cr_expect(holds("{n[1-16],m1}", "n09") && !holds("{n[1-16],m1}", "n9"));
	cr_expect(holds("!{n[1-2],m1}", "n3") && !holds("!{n[1-2],m1}", "m1"));
	cr_expect(holds("/^n[0-9]{1,2}$/", "n12") && !holds("!/^(n|m)/", "m1"));
	cr_expect(holds("n*.lab", "n1") && holds("n*.lab", "n1.lab") && !holds("n*.lab", "n1.org"));
	cr_expect(holds("n[ab].lab", "na") && holds("{n[1-2].lab}", "n2"));
	expect_left("*.gpu.lab || " ETH, 1, "only a domain");
	expect_left("@compute@ || " ETH, 1, "its hosts are not");
	expect_left("{{ host }} || " ETH, 1, "not a range");
	expect_left("/(/ || " ETH, 1, "nodes");
}

Test(nhc_import, passes_over_the_ways_to_set_the_host_name)
{
	expect_translated("* || HOSTNAME=\"$HOSTNAME_S\"\n* || export HOSTNAME=$(hostname -s)\n"
			  "* || HOSTNAME=${HOSTNAME%%.*}\n* || HOSTNAME=`hostname | cut -d. -f1`\n",
			  "");
	expect_left("* || check_file_test -d /scratch/$HOSTNAME", 1, "differs from node to node");
}

Test(nhc_import, gives_each_group_of_nodes_its_own_value)
{
	expect_translated("* || FREE=1g\nbig* || FREE=$((2*(3+1)))g\n* || check_hw_swap_free $FREE",
			  "swap { nodes = 'big*'  min_free = 8G  failures = 1 }\n"
			  "swap { nodes = '!big*'  min_free = 1G  failures = 1 }");
	expect_translated("a* || FREE=1g\nb* || FREE=2g\n* || check_hw_swap_free $FREE",
			  "swap { nodes = 'b*'  min_free = 2G  failures = 1 }\n"
			  "swap { nodes = 'a*,!b*'  min_free = 1G  failures = 1 }");
	expect_translated("a* || export MARK_OFFLINE=0\n* || check_hw_swap 0 0",
			  "swap { nodes = 'a*'  forbidden = yes  on_failure = warn }\n"
			  "swap { nodes = '!a*'  forbidden = yes  failures = 1 }");
}

Test(nhc_import, uses_no_value_that_a_later_line_may_have_changed)
{
	expect_left("* || DEV=eth0\n* || DEV=$(ls)\n* || check_hw_eth $DEV", 2, "only a shell");
	expect_left("* || DEV=eth0\n@a@ || DEV=eth1\n* || check_hw_eth $DEV", 2, "its hosts");
	expect_left("* || DEV=eth0\n* || unset DEV\n* || check_hw_eth $DEV", 2, "unset is not");
	expect_left("* || DEV=eth0\n!a* || DEV=eth1\n* || check_hw_eth $DEV", 3, "only some");
}

Test(nhc_import, uses_no_value_once_there_are_too_many_to_keep)
{
	char text[8192] = "* || DEV=eth0\n* ||";

	for (int i = 0; i < 600; i++)
		(void)text_append(text, sizeof(text), " A=1");
	(void)text_append(text, sizeof(text), " DEV=eth1\n* || check_hw_eth $DEV\n");
	expect_left(text, 2, "which is the limit");
}

Test(nhc_import, keeps_checks_of_one_thing_apart)
{
	expect_translated("* || check_fs_free /var 1g\n* || check_fs_used /var/ 90%",
			  "space /var { min_free = 1G  only_if_mounted = yes  timeout = 30s  "
			  "failures = 1 }\nspace /var { name = 'line 2'  max_used = 89%  "
			  "only_if_mounted = yes  timeout = 30s  failures = 1 }");
}

Test(nhc_import, turns_the_restart_of_a_service_into_a_repair)
{
	expect_translated(
		"* || check_ps_service -0r -u munge -d munged munge",
		"process munge { program = '*munged'  user = munge  may_be_stopped = yes  "
		"repair = {'/sbin/service', munge, restart}  timeout = 30s  "
		"on_failure = warn }");
}

Test(nhc_import, counts_the_load_by_the_cores_and_the_cpus_of_arm_by_threads)
{
	expect_translated("* || check_ps_loadavg $((4*$HW_CORES)) '' $HW_CORES",
			  "load { limit_1m = 4  limit_15m = 1  per = core  failures = 1 }");
	expect_translated("* || check_hw_cpuinfo 72 72 72", "cpus { threads = 72  failures = 1 }");
	expect_left("* || check_ps_loadavg $((HW_CORES+1))", 1, "arithmetic");
	expect_left("* || check_ps_loadavg $HW_CORES 8", 1, "not all multiples");
	expect_left("* || check_cmd_status test $HW_CORES", 1, "only a limit of the load");
}

Test(nhc_import, asks_dmidecode_for_one_type)
{
	expect_translated("* || check_dmi_data_match -n 'BIOS Information: Version: 1.*'",
			  "command dmidecode { run = {'/usr/bin/env', dmidecode, '--type', 0}  "
			  "output = {'!?Version: 1.*'}  failures = 1 }");
}

Test(nhc_import, says_why_a_line_is_left)
{
	expect_left("\n# a comment\n" ETH, 3, "lacks the ||");
	expect_left("* || check_gpu_count $GPUS", 1,
		    "not one of NHC's stock checks; the gpu check");
	expect_left("* || check_ps_cpu 90%", 1, "no check measures");
	expect_left("* || " ETH " && reboot", 1, "only a shell can carry out its &");
	expect_left("* || check_file_test -d /scratch{1,2}", 1, "its {");
	expect_left("* || check_hw_eth 'eth0", 1, "not closed");
	expect_left("* || check_hw_eth $DEV", 1, "does not set DEV");
	expect_left("* || check_hw_physmem 1.5g 2g", 1, "'1.5g' is not a size");
	expect_left("* || check_hw_physmem 1g", 1, "it lacks a size");
	expect_left("* || check_ps_loadavg $((1/0))", 1, "arithmetic");
	expect_left("* || check_ps_service -k nscd", 1, "kills no process");
	expect_left("* || check_ps_service -x nscd", 1, "has no option -x");
	expect_left("* || check_file_test -d /tmp tmp", 1, "not an absolute path");
	expect_left("* || check_file_contents /etc/passwd '/(/'", 1, "regular expression");
}

Test(nhc_import, leaves_the_checks_that_do_not_fit_and_refuses_a_file_past_the_limits)
{
	auto_free char *text = calloc(NHC_MAX_BYTES + 2, 1);
	struct nhc_import none = { 0 };
	struct config_error error;

	for (int i = 0; i <= CONFIG_MAX_CHECKS; i++)
		(void)text_append(text, NHC_MAX_BYTES, "* || check_hw_eth eth%d\n", i);
	auto_nhc_import struct nhc_import import = imported(text);
	cr_expect_eq(import.translated, CONFIG_MAX_CHECKS);
	cr_expect(strstr(reason_of(import.untranslated), "at most"));

	memset(text, '\n', NHC_MAX_BYTES + 1);
	cr_expect(nhc_import(text, NHC_MAX_BYTES + 1, &none, &error) < 0 &&
		  strstr(error.cause, "KiB"));
	cr_expect(nhc_import(text, NHC_MAX_BYTES, &none, &error) < 0 &&
		  strstr(error.cause, "lines"));
	cr_expect(nhc_import("*\0|\0", 4, &none, &error) < 0 && strstr(error.cause, "NUL"));
}
