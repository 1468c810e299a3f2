/* One configuration for unlike nodes. Each test is a process of its own, on the node gpu07. */
#include <stdlib.h>

#include "check/kind.h"
#include "config/parse.h"
#include "config_text.h"

static void be_gpu07(void)
{
	cr_assert_eq(setenv("SLURMD_NODENAME", "gpu07", 1), 0);
}

TestSuite(config_nodes, .init = be_gpu07);

static struct config *two_files(const char *first, const char *second)
{
	struct config *config = accepted(first);
	struct config_error error;

	cr_assert_eq(config_parse(config, "second", second, strlen(second), CONFIG_FOR_ITS_NODES,
				  &error),
		     0, "%s", error.text);
	return config;
}

Test(config_nodes, a_file_is_read_only_on_its_nodes)
{
	expect_same("\xef\xbb\xbf# GPUs\r\nNodes = \"gpu[01-16]\"\r\nmin_uid = 7", "min_uid = 7");
	expect_same("nodes = gpu* min_uid = 7", "min_uid = 7");
	expect_same("nodes = 'gpu*,!gpu07'\nmin_uid = 7", "");
	expect_same("nodes = '/^cpu\\.[0-9]{1,2}$/'\nmin_uid = 7  not even valid", "");
}

Test(config_nodes, a_bad_nodes_line_is_refused_on_every_node)
{
	expect_refused("nodes = cpu1,gpu07", 1, "expected one host list");
	expect_refused("nodes = cpu1 gpu07", 1, "expected one host list");
	expect_refused("nodes = {cpu1, gpu07}", 1, "expected one host list");
	expect_refused("nodes += cpu1", 1, "expected one host list");
	expect_refused("nodes =\nmode = report", 1, "expected one host list");
	expect_refused("nodes = ''", 1, "expected one host list");
	expect_refused("\nnodes = 'cpu[9-1]'", 2, "a range is not");
	expect_refused("nodes = '/(/'", 1, "a regular expression");
	expect_refused("nodes = '/cpu'", 1, "not a host list");
	expect_refused("nodes = '!'", 1, "not a host list");
	expect_refused("min_uid = 7\nnodes = cpu1", 2, "must come first");
	expect_refused("nodes = gpu07\nnodes = cpu1", 2, "must come first, once");
	expect_refused("nodes = gpu07\nnode_name = cpu1", 2, "cannot be in a file with nodes");
}

Test(config_nodes, sections_for_different_nodes_do_not_merge)
{
	static const char *const others[] = { "memory { nodes = fat1  total = 2G }",
					      "memory { total = 2G }",
					      "memory { nodes = gpu07  name = b  total = 2G }" };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		auto_config struct config *config =
			two_files("memory { nodes = gpu07  total = 1G }", others[i]);

		cr_assert_eq(config->check_count, 2, "%s", others[i]);
		cr_expect_eq(SETTING(&config->checks[0], "total", uint64_t), 1 << 30);
	}
}

Test(config_nodes, sections_for_the_same_nodes_merge)
{
	auto_config struct config *config = two_files("memory { nodes = fat1  total = 1G }",
						      "memory { nodes = fat1  failures = 9 }");

	cr_assert_eq(config->check_count, 1);
	cr_expect_eq(config->checks[0].failures, 9);
	expect_refused("cpus { nodes = a }\ncpus { nodes = a }", 2, "already given on line 1");
}

Test(config_nodes, a_section_that_cannot_stand_alone_changes_the_earlier_one)
{
	auto_config struct config *changed =
		two_files("command a { nodes = fat1  run = /x }", "command a { failures = 9 }");
	auto_config struct config *limited =
		two_files("action a { after = job  run = /x }", "action a { nodes = fat1 }");

	cr_expect(changed->check_count == 1 && changed->checks[0].failures == 9);
	cr_expect(limited->action_count == 1 && limited->actions[0].nodes);
}

Test(config_nodes, each_check_of_a_node_has_a_fault_of_its_own)
{
	static const char *const causes[] = { "check.memory", "check.memory.#2", "check.file./a",
					      "check.file./a (b)", "check.file./a (b) #2" };
	auto_config struct config *config =
		accepted("memory { nodes = fat1 }  memory { nodes = gpu* }  memory {}\n"
			 "file /a {}  file /a { name = b }  file '/a (b)' {}");
	auto_free char *printed = config_to_text(config);

	expect_same(printed, printed);
	config_drop_elsewhere(config);
	cr_assert_eq(config->check_count, ARRAY_SIZE(causes));
	for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
		cr_expect_str_eq(CHECK_CAUSE(&config->checks[i]), causes[i]);
}

Test(config_nodes, jobs_is_refused_where_there_is_no_one_job)
{
	expect_refused("cpus { jobs = {gpu} }", 1, "prolog or epilog in when");
	expect_refused("action a { after = idle  run = /x  jobs = gpu }", 1,
		       "not for user or idle");
}

Test(config_nodes, a_repair_is_a_program_and_its_arguments)
{
	expect_refused("cpus { repair = {systemctl, restart} }", 1, "the program's full path");
	expect_refused("cpus { repair = '/bin/mount -a' }", 1, "repair is a list");
}
