#include "tests/unit/config_text.h"

#define SITE                                                                                               \
	"scratch 'run' { path = /run/enroot/user-%U  per = user  variables = {RUN} }\n"                    \
	"scratch { path = /local/%u.%j  mount_point = /local  size = 1G  max_size = 1T  max_keep = 2h }\n" \
	"scratch fast { path = /local/nvme/%j  mount_point = /local/nvme  max_keep = 1h }\n"               \
	"private '/tmp' { location = /disk/private  mount_point = /disk }  private {}\n"                   \
	"private '/dev/shm' { tmpfs = yes  size = 8G }\n"                                                  \
	"sweep /run/pyxis { system_folder = yes }\n"

Test(config_folders, reads_titled_sections_beside_untitled_ones)
{
	auto_config struct config *config = accepted(SITE);
	auto_free char *printed = config_to_text(config);

	cr_expect_str_eq(config_scratch_at(config, 0)->variables.items[0], "SCRATCH");
	cr_expect_eq(config_scratch_at(config, 1)->per, CONFIG_SCOPE_USER);
	cr_expect_eq(config_scratch_at(config, 2)->variables.count, 0);
	cr_expect_null(config_scratch_at(config, 3));
	cr_expect_eq(config_private_of(config, "/dev/shm")->storage.size, UINT64_C(8) << 30);
	cr_expect_null(config_private_of(config, "/var/tmp"));
	cr_expect_eq(config_max_keep_ms(config), 3600 * 1000);
	expect_same(printed, SITE);
}

Test(config_folders, finds_the_deepest_mount_point)
{
	auto_config struct config *config = accepted(SITE);

	cr_expect_str_eq(config_mount_point_of(config, "/local/alice.7"), "/local");
	cr_expect_str_eq(config_mount_point_of(config, "/local/nvme/7"), "/local/nvme");
	cr_expect_str_eq(config_mount_point_of(config, "/disk/private/x"), "/disk");
	cr_expect_null(config_mount_point_of(config, "/localhost/7"));
}

Test(config_folders, refuses_a_section_that_contradicts_itself)
{
	expect_refused("scratch '/s/%j' {}", 1, "the folder goes in path");
	expect_refused("scratch a {}", 1, "needs path");
	expect_refused("scratch a { path = /s/%u }", 1, "needs per = user");
	expect_refused("scratch a { path = /s/%j  remove = no }", 1, "needs per = user");
	expect_refused("scratch a { path = /s/%u/%j  per = user }", 1, "and no %j");
	expect_refused("scratch a { path = /s/%%u  per = user }", 1, "needs %u or %U");
	expect_refused("scratch a { path = /s/%u  per = user  max_size = 1G }", 1, "per = job");
	expect_refused("scratch a { path = /s/%u  per = user  max_keep = 1h }", 1, "per = job");
	expect_refused("scratch { path = /s/%j  tmpfs = yes }", 1, "needs size");
	expect_refused("scratch { path = /s/%j  size = 2G  max_size = 1G }", 1,
		       "more than max_size");
	expect_refused("scratch { path = /s/%j  mount_point = /t }", 1, "does not lie in");
	expect_refused("private {}  private /tmp { mount_point = /t }", 1, "does not lie in");
	expect_refused("scratch { path = /s/%u  per = user }", 1, "section with a title");
	expect_refused("private { size = 1G }", 1, "section with a title");
	expect_refused("action a { after = cleanup  run = /bin/true }", 1,
		       "expected job, user or idle");
}

Test(config_folders, keeps_users_folders_out_of_homes_and_the_system)
{
	static const char *const paths[] = { "/home/%u",	   "/export/home/%u/tmp",
					     "/var/lib/%u",	   "/run/%U",
					     "/var/spool/mail/%u", "/opt/%u",
					     "/run/tidynode/%u" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		expect_refused(TEXT("scratch a { path = %s  per = user }", paths[i]), 1,
			       "users' folders cannot");
	config_free(accepted("scratch a { path = /var/lib/enroot-cache/user-%U  per = user }"));
}

Test(config_folders, refuses_sections_that_collide)
{
	expect_refused("scratch a { path = /s/%j }\nscratch a { path = /t/%j }", 2, "line 1");
	expect_refused(
		"scratch a { path = /t/%j }\nscratch { path = /s/%j }\nscratch { path = /u/%j }", 3,
		"line 2");
	expect_refused("scratch a { path = /s/%j }\nscratch A { path = /t/%j }", 2,
		       "has that name");
	expect_refused("scratch { path = /s/%j }\nscratch a { path = /s/%j }", 2, "overlaps");
	expect_refused("scratch { path = /s/%j/x }\nscratch a { path = /s/%j }", 2, "overlaps");
	expect_refused(
		"scratch { path = /s/%u/%j }\nscratch a { path = /s/%u  per = user  size = 1G }", 2,
		"overlaps");
	expect_refused("scratch { path = /s/%j }\nscratch a { path = /t/%j  variables = SCRATCH }",
		       2, "variables");
	expect_refused("private /tmp { size = 1G }", 1, "one of the directories");
	expect_refused("private {}\nprivate /data { size = 1G }", 2, "one of the directories");
	expect_refused("private {}\nprivate /tmp { location = /var/tmp/x }", 2,
		       "lies in a private folder");
	config_free(
		accepted("scratch { path = /s/%u/%j }  scratch a { path = /s/%u  per = user }"));
}

Test(config_folders, sweeps_a_system_folder_only_below_three_and_on_request)
{
	static const char *const allowed[] = { "/run/enroot", "/var/lib/enroot/data",
					       "/var/cache/x" };
	static const char *const refused[] = { "/run",
					       "/var/lib",
					       "/var/cache",
					       "/var/log/x",
					       "/etc/x",
					       "/run/tidynode",
					       "/var/lib/tidynode/owed" };

	for (size_t i = 0; i < ARRAY_SIZE(allowed); i++) {
		config_free(accepted(TEXT("sweep %s { system_folder = yes }", allowed[i])));
		expect_refused(TEXT("sweep %s {}", allowed[i]), 1, "add system_folder = yes");
	}
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		expect_refused(TEXT("sweep %s { system_folder = yes }", refused[i]), 1,
			       "a system folder");
	expect_refused("private { directories = /run/enroot }", 1, "a system folder");
}
