#include "check/runner.h"
#include "fake_root.h"
#include "sys/child.h"

static struct config *config;
static struct probe *probes;

static void finish(void)
{
	config_free(config);
	fake_root_remove();
}

TestSuite(check_runner, .init = fake_root_make, .fini = finish);

static void run_checks(const char *text, int64_t limit_ms)
{
	struct config_error error;

	cr_assert_eq(config_from_text("test", text, &config, &error), 0, "%s", error.text);
	probes = shared_alloc(config->check_count * sizeof(*probes));
	for (size_t i = 0; i < config->check_count; i++)
		probes[i] = (struct probe){ .config = config,
					    .check = &config->checks[i],
					    .node = "gpu7",
					    .root = "",
					    .limit = deadline_in(limit_ms) };
	runner_run(probes, config->check_count);
}

Test(check_runner, runs_checks_side_by_side)
{
	char text[3 * PATH_MAX];

	/* Neither end of a FIFO opens without the other. */
	cr_assert_eq(mkfifo(fake_path("/fifo"), 0600), 0);
	(void)text_format(text, sizeof(text),
			  "command reader { run = {'/bin/cat', '%1$s/fifo'} timeout = 40s }\n"
			  "command writer { run = {'/usr/bin/tee', '%1$s/fifo'} timeout = 40s }",
			  fake_root);
	run_checks(text, 50000);
	cr_assert_str_eq(probes[0].found, "exit 0");
	cr_assert_str_eq(probes[1].found, "exit 0");
}

Test(check_runner, gives_each_its_own_timeout_and_reports_every_failure)
{
	run_checks("command hangs { run = {'/bin/sleep', '600'} timeout = 50ms }\n"
		   "command silent { run = {'/bin/false'} timeout = 40s }\n"
		   "command talks { timeout = 40s run = {'/bin/sh', '-c',\n"
		   "  'echo; echo $SLURMD_NODENAME lost a GPU >&2; echo more; exit 3'} }\n"
		   "command dies { run = {'/bin/sh', '-c', 'kill -TERM $$'} timeout = 40s }\n"
		   "command missing { run = {'/no/such'} timeout = 40s }\n",
		   50000);
	cr_expect_str_eq(probes[0].failure, "expected an answer within 50ms, found none");
	cr_expect_str_eq(probes[1].failure, "expected exit 0, found exit 1");
	cr_expect_str_eq(probes[2].failure, "gpu7 lost a GPU (exit 3)");
	cr_expect_str_eq(probes[3].failure, "expected exit 0, found SIGTERM");
	cr_expect_str_eq(probes[4].failure, "/no/such: No such file or directory (exit 127)");
}

Test(check_runner, does_not_fail_a_check_that_had_too_little_time)
{
	run_checks("command slow { run = {'/bin/sleep', '600'} timeout = 5s }", 50);
	cr_assert(probes[0].timed_out);
	cr_assert_str_empty(probes[0].failure);
}
