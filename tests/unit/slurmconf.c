#include <errno.h>
#include <unistd.h>

#include "fake_root.h"
#include "slurm/conf.h"
#include "sys/scope.h"

static struct slurmconf conf;

static void finish(void)
{
	slurmconf_free(&conf);
	fake_root_remove();
}

TestSuite(slurmconf, .init = fake_root_make, .fini = finish);

static void parse(const char *text)
{
	slurmconf_free(&conf);
	cr_assert_eq(slurmconf_parse(&conf, text), 0);
}

static const char *value(const char *key)
{
	return slurmconf_get(&conf, key) ?: "(none)";
}

Test(slurmconf, reads_keys_in_any_case_and_several_on_a_line)
{
	parse("  slurmuser = slurm\tKILLWAIT=7 Name=\"two words\"\r\nLast=1");
	cr_assert_str_eq(slurmconf_user(&conf), "slurm");
	cr_assert_str_eq(value("KillWait"), "7");
	cr_assert_str_eq(value("Name"), "two words");
	cr_assert_str_eq(value("Last"), "1");
}

Test(slurmconf, drops_comments_but_not_an_escaped_hash)
{
	parse("#A=1\nB=2 # C=3\nD=x\\#y#z\nE=a\\\\\nF=6\n");
	cr_assert_str_eq(value("A"), "(none)");
	cr_assert_str_eq(value("C"), "(none)");
	cr_assert_str_eq(value("D"), "x#y");
	cr_assert_str_eq(value("E"), "a\\");
	cr_assert_str_eq(value("F"), "6");
}

Test(slurmconf, joins_continued_lines)
{
	parse("A=one,\\\ntwo,\\ # why\r\nthree\n# not continued \\\nB=2\nC=3\\");
	cr_assert_str_eq(value("A"), "one,two,three");
	cr_assert_str_eq(value("B"), "2");
	cr_assert_str_eq(value("C"), "3");
}

Test(slurmconf, keeps_every_repeat_and_gives_the_last)
{
	parse("Epilog=/a\nEpilog=/b\n");
	cr_assert_eq(conf.count, 2);
	cr_assert_str_eq(conf.entries[0].value, "/a");
	cr_assert_str_eq(value("Epilog"), "/b");
}

Test(slurmconf, does_not_take_a_partitions_key_for_the_clusters)
{
	parse("PreemptMode=OFF\nPartitionName=low \\\n PreemptMode=REQUEUE\n");
	cr_assert_str_eq(value("PreemptMode"), "OFF");
	cr_assert(conf.entries[2].attribute);
}

Test(slurmconf, knows_which_flags_imply_alloc)
{
	const char *const yes[] = { "alloc", "Serial,Contain", "X11", "NoHold", "RunInJob" };
	const char *const no[] = { "Serial", "Allocs", "DeferBatch", "\"\"" };
	char line[64];

	for (size_t i = 0; i < ARRAY_SIZE(yes) + ARRAY_SIZE(no); i++) {
		bool implied = i < ARRAY_SIZE(yes);
		(void)text_format(line, sizeof(line), "PrologFlags=%s",
				  implied ? yes[i] : no[i - ARRAY_SIZE(yes)]);
		parse(line);
		cr_assert_eq(slurmconf_prolog_at_alloc(&conf), implied, "%s", line);
	}
}

Test(slurmconf, finds_an_exit_code_in_a_list_of_ranges)
{
	parse("RequeueExit=1-9,85,140-142");
	for (long code = 0; code <= 255; code++)
		cr_assert_eq(slurmconf_has_exit_code(&conf, "RequeueExit", code),
			     (code >= 1 && code <= 9) || code == 85 || (code >= 140 && code <= 142),
			     "%ld", code);
	cr_assert_not(slurmconf_has_exit_code(&conf, "RequeueExitHold", 85));
}

Test(slurmconf, has_slurms_defaults)
{
	char path[PATH_MAX];

	parse("");
	cr_assert_not(slurmconf_prolog_at_alloc(&conf));
	cr_assert_str_eq(slurmconf_user(&conf), "root");
	cr_assert_eq(slurmconf_spool_dir(&conf, "n1", path, sizeof(path)), 0);
	cr_assert_str_eq(path, "/var/spool/slurmd");
}

Test(slurmconf, expands_the_spool_folder)
{
	char host[HOST_NAME_MAX + 1] = "";
	char expected[PATH_MAX];
	char path[PATH_MAX];

	cr_assert_eq(gethostname(host, sizeof(host)), 0);
	(void)text_format(expected, sizeof(expected), "/s/gpu7/%.*s.d", (int)strcspn(host, "."),
			  host);
	parse("SlurmdSpoolDir=/s/%n/%h.d");
	cr_assert_eq(slurmconf_spool_dir(&conf, "gpu7", path, sizeof(path)), 0);
	cr_assert_str_eq(path, expected);
	cr_assert_eq(slurmconf_spool_dir(&conf, "gpu7", path, 8), -ENAMETOOLONG);
}

Test(slurmconf, reads_includes_in_place_from_beside_slurm_conf)
{
	fake_file("/slurm.conf", "ClusterName=Lab A=0\nINCLUDE d/%%c.conf\nB=3\ninclude *.x\n");
	fake_file("/d/lab.conf", "A=1 B=1\nInclude last.conf\n");
	fake_file("/last.conf", "C=2");
	cr_assert_eq(slurmconf_load(&conf, fake_path("/slurm.conf")), 0);
	cr_assert_str_eq(value("A"), "1");
	cr_assert_str_eq(value("B"), "3");
	cr_assert_str_eq(value("C"), "2");
}

Test(slurmconf, refuses_a_loop_and_a_missing_include)
{
	fake_file("/loop.conf", "Include loop.conf\n");
	fake_file("/lacking.conf", "Include nothing.conf\n");
	cr_assert_eq(slurmconf_load(&conf, fake_path("/loop.conf")), -ELOOP);
	cr_assert_eq(slurmconf_load(&conf, fake_path("/lacking.conf")), -ENOENT);
	cr_assert_eq(slurmconf_load(&conf, ""), -ENOENT);
}
