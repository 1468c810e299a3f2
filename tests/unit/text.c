#include <criterion/criterion.h>
#include <errno.h>

#include "sys/text.h"

Test(text_escape, leaves_one_plain_line)
{
	cr_assert_str_eq(ESCAPED("a\"b\n\x1b[2J\\\xff"), "a\\x22b\\n\\x1b[2J\\\\\\xff");
}

Test(text_escape, never_cuts_inside_an_escape)
{
	char buffer[10];

	cr_assert_str_eq(text_escape(buffer, sizeof(buffer), "abc\x01\x02"), "abc...");
	cr_assert_str_eq(text_escape(buffer, sizeof(buffer), "123456789"), "123456789");
}

Test(text_append, says_when_it_had_to_cut)
{
	char buffer[6] = "ab";

	cr_assert_eq(text_append(buffer, sizeof(buffer), "%d", 123), 0);
	cr_assert_eq(text_append(buffer, sizeof(buffer), "x"), -ENAMETOOLONG);
	cr_assert_str_eq(buffer, "ab123");
	cr_assert_eq(text_copy(buffer, sizeof(buffer), "abcdef"), -ENAMETOOLONG);
	cr_assert_str_eq(buffer, "abcde");
}

Test(text_hash, is_the_published_fnv_1a)
{
	cr_assert_eq(text_hash("foobar"), 0x85944171f73967e8);
}
