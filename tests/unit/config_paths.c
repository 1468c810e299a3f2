#include <errno.h>

#include "tests/unit/config_text.h"

static int expand(const char *pattern, const char *user, const char *node, char path[static 32])
{
	return config_scratch_path(pattern, &(struct config_job){ 812, 2001, user, node }, path,
				   32);
}

Test(config_paths, protects_system_and_home_folders)
{
	static const char *const folders[] = {
		"/",	      "/etc",		"/usr/local/bin",
		"/var",	      "/var/lib/mysql", "/var/spool/slurmd",
		"/dev",	      "/run/user",	"/opt",
		"/root",      "/home",		"/home2/alice/tmp",
		"/gpfs/home",
	};

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		cr_expect_not_null(config_sweep_refusal(folders[i]), "%s", folders[i]);
}

Test(config_paths, allows_temporary_folders)
{
	static const char *const folders[] = {
		"/tmp",	    "/var/tmp",	 "/dev/shm/x", "/dev/hugepages1G",
		"/scratch", "/mnt/nvme", "/etcetera",
	};

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		cr_expect_null(config_sweep_refusal(folders[i]), "%s", folders[i]);
}

Test(config_paths, sees_through_spelling)
{
	expect_same("sweep '//var/./tmp//' { enabled = no }", "sweep /var/tmp { enabled = no }");
	expect_refused("sweep '//.' {}", 1, "system folder");
	expect_refused("sweep '/./etc/' {}", 1, "system folder");
	expect_refused("sweep '/tmp/../etc' {}", 1, "through ..");
	expect_refused("sweep tmp {}", 1, "not an absolute path");
	expect_refused("sweep '' {}", 1, "not an absolute path");
	expect_refused("sweep '/tmp ' {}", 1, "ends in a space");
	expect_refused("sweep '/scratch/%u' {}", 1, "only in the scratch path");
	expect_refused("private { directories = {/tmp, /home} }", 1, "home folder");
	expect_refused("metrics { file = /etc/passwd }", 1, ".prom");
}

Test(config_paths, wants_a_scratch_path_of_the_job_alone)
{
	expect_refused("scratch { path = /scratch/%u }", 1, "lacks %j");
	expect_refused("scratch { path = /scratch/%%j }", 1, "lacks %j");
	expect_refused("scratch { path = /scratch/%J }", 1, "are known");
	expect_refused("scratch { path = /scratch/%j% }", 1, "are known");
	expect_refused("scratch { path = /scratch/%u%j }", 1, "placeholders touch");
	expect_refused("scratch { path = /scratch/%j/.. }", 1, "through ..");
	expect_refused("scratch { path = /%u/%j }", 1, "fixed one");
	expect_refused("scratch { path = /proc/%j }", 1, "system folder");
	config_free(accepted("scratch { path = /dev/shm/job.%j }"));
}

Test(config_paths, expands_a_scratch_path_once)
{
	char path[32];

	cr_assert_eq(expand("/s/%n/%u.%U/%j%%", "a%j", "n1", path), 0);
	cr_expect_str_eq(path, "/s/n1/a%j.2001/812%");
	cr_assert_eq(expand("/s/%u/%j", NULL, NULL, path), 0);
	cr_expect_str_eq(path, "/s/2001/812");
}

Test(config_paths, lets_no_name_escape)
{
	static const char *const names[] = { "", ".", "..", "../etc", "a/b", ".trash", "a\nb" };
	char path[32];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		cr_expect_eq(expand("/s/%u/%j", names[i], "n1", path), -EINVAL);
		cr_expect_eq(expand("/s/%n/%j", "alice", names[i], path), -EINVAL);
		cr_expect_eq(expand("/s/%j", names[i], names[i], path), 0);
	}
}

Test(config_paths, never_cuts_a_scratch_path)
{
	char path[32];

	cr_expect_eq(expand("/s/%u/%j", "a23456789012345678901234", "", path), 0);
	cr_expect_eq(expand("/s/%u/%j", "a234567890123456789012345", "", path), -ENAMETOOLONG);
}
