#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "slurm/plugstack.h"
#include "sys/file.h"
#include "sys/scope.h"

static char folder[] = "/tmp/plugstack-XXXXXX";
static struct plugstack stack;

static void enter_folder(void)
{
	cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static void remove_folder(void)
{
	(void)unlink("plugstack.conf");
	(void)unlink("site.spank");
	(void)rmdir(folder);
}

TestSuite(plugstack, .init = enter_folder, .fini = remove_folder);

static void put(const char *name, const char *text)
{
	cr_assert_eq(file_replace(AT_FDCWD, name, text, strlen(text), 0600, FILE_CACHED), 0);
}

static int find(const char *slurm_conf)
{
	auto_slurmconf struct slurmconf conf = { 0 };

	cr_assert_eq(slurmconf_parse(&conf, slurm_conf), 0);
	return plugstack_find(&stack, &conf, "./slurm.conf");
}

Test(plugstack, is_empty_without_a_file)
{
	cr_assert_eq(find(""), 0);
}

Test(plugstack, passes_over_comments_and_other_plugins)
{
	put("plugstack.conf", "# required spank_tidynode.so\n"
			      "optional /opt/tidynode/other.so tidynode\n");

	cr_assert_eq(find(""), 0);
}

Test(plugstack, follows_includes_and_the_configured_name)
{
	put("plugstack.conf", "include *.spank\n");
	put("site.spank", "required\t/lib/spank_tidynode.so\r\n");

	cr_assert_eq(find(""), 1);
	cr_assert_str_eq(stack.plugin, "/lib/spank_tidynode.so");
	cr_assert_eq(find("PlugStackConfig=elsewhere.conf\n"), 0);
}

Test(plugstack, gives_up_on_a_file_that_includes_itself)
{
	put("plugstack.conf", "include plugstack.conf\n");

	cr_assert_eq(find(""), -ELOOP);
}
