#include "slurm/hostlist.h"

#include <criterion/criterion.h>
#include <errno.h>

#include "sys/scope.h"

Test(hostlist, holds_a_node_by_its_exact_name)
{
	cr_assert_eq(hostlist_holds(NULL, "gpu07"), 1);
	cr_assert_eq(hostlist_holds("cpu1,gpu[01-16]", "gpu07"), 1);
	cr_assert_eq(hostlist_holds("gpu[1-16]", "gpu07"), 0);
	cr_assert_eq(hostlist_holds("gpu[08-16]", "gpu07"), 0);
	cr_assert_eq(hostlist_holds("gpu0,gpu071,GPU07", "gpu07"), 0);
	cr_assert_eq(hostlist_holds("a,,b,", ""), 0);
	cr_assert_eq(hostlist_holds("n[1-]", "n1"), 1);
	cr_assert_eq(hostlist_holds("r[1-2]-ib", "r2-ib"), 1);
}

Test(hostlist, reads_globs_expressions_and_negations)
{
	static const char *const holding[] = { "*",	   "gpu*",     "g*[05-09]",	 "gpu?7",
					       "!cpu*",	   "!a,!b",    "!gpu08,gpu*",	 "/u0/",
					       "a,/^gpu/", "!/^cpu/,", "/[0-9]{1,2}$/,a" };
	static const char *const not_holding[] = { "gpu?",	  "*8",		 "!gpu07",
						   "gpu*,!gpu07", "!gpu07,gpu*", "!a,cpu*",
						   "/^u0/",	  "*,!/7$/",	 "," };

	for (size_t i = 0; i < ARRAY_SIZE(holding); i++)
		cr_expect_eq(hostlist_holds(holding[i], "gpu07"), 1, "%s", holding[i]);
	for (size_t i = 0; i < ARRAY_SIZE(not_holding); i++)
		cr_expect_eq(hostlist_holds(not_holding[i], "gpu07"), 0, "%s", not_holding[i]);
}

Test(hostlist, refuses_a_bad_list_even_after_a_match)
{
	static const char *const lists[] = { "n1,n[16-1]", "n[1,]", "n[,1]", "n[-1]", "n[1-2-3]",
					     "n[]",	   "n[1",   "n[",    "n1]",   "n[a]",
					     "/n",	   "/n/1",  "//",    "n1,/(/" };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		cr_expect_eq(hostlist_holds(lists[i], "n1"), -EINVAL, "%s", lists[i]);
}
