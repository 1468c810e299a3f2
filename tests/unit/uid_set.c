#include <criterion/criterion.h>
#include <errno.h>

#include "cleanup/exempt.h"
#include "sys/text.h"

static struct uid_set set = { .uid = 2001 };

static int parse(const char *text)
{
	return uid_set_parse_subordinate(&set, "alice", text);
}

Test(uid_set, takes_the_ranges_given_by_name_and_by_number)
{
	cr_assert_eq(parse("alice:100000:10\r\nbob:100010:10\n2001:200000:1"), 0);
	cr_assert(uid_set_has(&set, 2001));
	cr_assert(uid_set_has(&set, 100000) && uid_set_has(&set, 100009));
	cr_assert(uid_set_has(&set, 200000));
	cr_assert_not(uid_set_has(&set, 99999) || uid_set_has(&set, 100010));
}

Test(uid_set, passes_over_malformed_lines)
{
	cr_assert_eq(parse("\n#alice:1:1\nalice\nalice:5\nalice:5:0\nalice:-1:5\nalice:5:x\n"
			   "alice:4294967290:10\nalicea:7:7\n"),
		     0);
	cr_assert_eq(set.range_count, 0);
}

Test(uid_set, refuses_a_range_that_holds_root_or_is_shared)
{
	cr_assert_eq(parse("alice:0:10\n"), -ENOTUNIQ);
	cr_assert_eq(parse("bob:100009:10\nalice:100000:10\n"), -ENOTUNIQ);
	cr_assert_eq(set.range_count, 0);
}

Test(uid_set, refuses_too_many_ranges)
{
	char text[1024] = "";

	for (int i = 0; i <= UID_SET_MAX_RANGES; i++)
		cr_assert_eq(text_append(text, sizeof(text), "alice:%d:1\n", 100000 + i), 0);
	cr_assert_eq(parse(text), -E2BIG);
}
