#include <errno.h>
#include <sys/stat.h>

#include "evict/pbs_job.h"
#include "evict/scheduler.h"
#include "fake_root.h"

static void begin(void)
{
	fake_root_make();
	cr_assert_eq(clearenv(), 0);
	fake_file("/pbs.conf", "PBS_HOME=/elsewhere\nPBS_MOM_HOME=%s\n", fake_root);
	cr_assert_eq(setenv("PBS_CONF_FILE", fake_path("/pbs.conf"), 1), 0);
	cr_assert_eq(setenv("PBS_EXEC", fake_path(""), 1), 0);
	cr_assert_eq(setenv("PBS_JOBID", "7.head", 1), 0);
	cr_assert_eq(setenv("PBS_QUEUE", "workq", 1), 0);
}

TestSuite(evict_pbs, .init = begin, .fini = fake_root_remove);

/* The hosts of the node file TEXT, joined by commas; or the error and its line. */
static const char *parsed(const char *text, size_t length)
{
	static char joined[TEXT_MAX];
	auto_strings struct strings hosts = { 0 };
	char copy[TEXT_MAX] = "";
	size_t bad_line = 0;
	int rc = pbs_nodes_parse(&hosts, memcpy(copy, text, length), length, &bad_line);

	if (rc < 0)
		return rc == -EBADMSG ? text_printed(joined, "bad line %zu", bad_line)
				      : strerror(-rc);
	joined[0] = '\0';
	for (size_t i = 0; i < hosts.count; i++)
		(void)text_append(joined, sizeof(joined), "%s%s", i ? "," : "", hosts.items[i]);
	return joined;
}

#define PARSED(text) parsed((text), sizeof(text) - 1)

Test(evict_pbs, a_typed_node_file_reads_like_a_clean_one)
{
	cr_assert_str_eq(PARSED("n1.lab\nn2\n"), "n1.lab,n2");
	cr_assert_str_eq(PARSED("\xef\xbb\xbf# mine\r\n n1.lab\t\r\n\r\nn2 # last"), "n1.lab,n2");
	cr_assert_str_eq(PARSED("n1.lab\rn2\r"), "n1.lab,n2");
}

Test(evict_pbs, a_node_file_holds_only_host_names_and_at_least_one)
{
	cr_assert_str_eq(PARSED("n1\r\n\r\nn2 slots=4\r\n"), "bad line 3");
	cr_assert_str_eq(PARSED("n1:4\n"), "bad line 1");
	cr_assert_str_eq(PARSED("n\0001\0\n\0"), "bad line 1");
	cr_assert_str_eq(PARSED(" \n# none\n"), strerror(ENODATA));
}

static struct scheduler task(const char *node_number, const char *task_number)
{
	struct scheduler scheduler;

	cr_assert_eq(setenv("PBS_NODENUM", node_number, 1), 0);
	cr_assert_eq(setenv("PBS_TASKNUM", task_number, 1), 0);
	scheduler_read(&scheduler);
	return scheduler;
}

Test(evict_pbs, a_task_gets_a_line_of_its_own_host)
{
	fake_file("/aux/7.head", "a\nb\nb\na\nb\nc\n");

	cr_assert_eq(task("0", "1").size, NOT_GIVEN, "the job script is alone");
	cr_assert_eq(task("0", "00000002").size, 6);
	cr_assert_eq(task("0", "00000002").rank, 0);
	cr_assert_eq(task("0", "00000003").rank, 3);
	cr_assert_eq(task("1", "20000001").rank, 1);
	cr_assert_eq(task("1", "20000003").rank, 4);
	cr_assert_eq(task("1", "2000000B").rank, 2, "a later pbsdsh");
	cr_assert_eq(task("2", "40000001").rank, 5);
	cr_assert_eq(task("3", "60000001").size, NOT_GIVEN);
}

static int64_t kill_wait_ms_with_qstat(const char *body)
{
	const struct evict_options options = evict_options_default(PROGRAM_EVICT);
	struct scheduler scheduler = task("0", "1");

	fake_file("/bin/qstat", "#!/bin/sh\n%s\n", body);
	cr_assert_eq(chmod(fake_path("/bin/qstat"), 0755), 0);
	scheduler_ask_pbs(&scheduler, &options);
	return scheduler.kill_wait_ms;
}

Test(evict_pbs, the_time_allowed_is_the_queues_kill_delay_or_else_ten_seconds)
{
	cr_assert_eq(kill_wait_ms_with_qstat("echo Queue: $2; echo '    kill_delay = 300'"),
		     300000);
	cr_assert_eq(kill_wait_ms_with_qstat("echo Queue: $2"), 10000);
	cr_assert_eq(kill_wait_ms_with_qstat("exit 1"), 10000);
}
