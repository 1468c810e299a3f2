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

Test(hostlist, refuses_a_bad_list_even_after_a_match)
{
	static const char *const lists[] = { "n1,n[16-1]", "n[1,]", "n[,1]", "n[-1]", "n[1-2-3]",
					     "n[]",	   "n[1",   "n[",    "n1]",   "n[a]" };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		cr_expect_eq(hostlist_holds(lists[i], "n1"), -EINVAL, "%s", lists[i]);
}
