#include <errno.h>

#include "fake_root.h"
#include "slurm/plugstack.h"

static struct plugstack stack;

TestSuite(plugstack, .init = fake_root_make, .fini = fake_root_remove);

static int find(const char *slurm_conf)
{
	auto_slurmconf struct slurmconf conf = { 0 };

	cr_assert_eq(slurmconf_parse(&conf, slurm_conf), 0);
	return plugstack_find(&stack, &conf, fake_path("/slurm.conf"));
}

Test(plugstack, is_empty_without_a_file)
{
	cr_assert_eq(find(""), 0);
}

Test(plugstack, passes_over_comments_and_other_plugins)
{
	fake_file("/plugstack.conf", "# required spank_tidynode.so\n"
				     "optional /opt/tidynode/other.so tidynode\n");

	cr_assert_eq(find(""), 0);
}

Test(plugstack, follows_includes_and_the_configured_name)
{
	fake_file("/plugstack.conf", "include *.spank\n");
	fake_file("/site.spank", "required\t/lib/spank_tidynode.so\r\n");

	cr_assert_eq(find(""), 1);
	cr_assert_str_eq(stack.plugin, "/lib/spank_tidynode.so");
	cr_assert_eq(find("PlugStackConfig=elsewhere.conf\n"), 0);
}

Test(plugstack, gives_up_on_a_file_that_includes_itself)
{
	fake_file("/plugstack.conf", "include plugstack.conf\n");

	cr_assert_eq(find(""), -ELOOP);
}
