#include <criterion/criterion.h>
#include <string.h>

#include "drain/plan.h"
#include "state/state.h"
#include "sys/scope.h"

#define expect_replaced(reason, old, fresh, expected)                        \
	do {                                                                 \
		auto_free char *result = reason_replace(reason, old, fresh); \
		cr_expect_str_eq(result, expected);                          \
	} while (0)

Test(drain_reason, names_every_fault_in_order)
{
	struct fault items[] = { { .text = "one" }, { .text = "two" } };
	char ours[REASON_MAX];

	reason_from_faults(ours, &(struct faults){ items, 2 });
	cr_assert_str_eq(ours, "tidynode: one; two");
	reason_from_faults(ours, &(struct faults){ 0 });
	cr_assert_str_empty(ours);
}

Test(drain_reason, counts_the_faults_that_do_not_fit)
{
	struct fault items[100] = { 0 };
	char ours[REASON_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(items); i++)
		memset(items[i].text, 'x', FAULT_TEXT_MAX - 1);
	reason_from_faults(ours, &(struct faults){ items, ARRAY_SIZE(items) });
	cr_assert(reason_ends_with(ours, "x; and 97 more"), "%s", ours);
}

Test(drain_reason, follows_what_someone_else_wrote)
{
	expect_replaced("", "", "tidynode: a", "tidynode: a");
	expect_replaced("bad DIMM", "tidynode: a", "tidynode: b", "bad DIMM; tidynode: b");
	expect_replaced("bad DIMM; tidynode: a", "tidynode: a", "tidynode: b",
			"bad DIMM; tidynode: b");
	expect_replaced("bad DIMM; tidynode: a", "tidynode: a", "", "bad DIMM");
}

Test(drain_reason, keeps_what_was_added_after_ours_or_changed_in_it)
{
	expect_replaced("tidynode: a; ticket 5", "tidynode: a", "tidynode: b",
			"ticket 5; tidynode: b");
	expect_replaced("tidynode: DIMM, not a", "tidynode: a", "tidynode: b",
			"tidynode: DIMM, not a; tidynode: b");
}

Test(drain_reason, neither_repeats_nor_grows_when_our_record_is_lost)
{
	expect_replaced("x; tidynode: a", "", "tidynode: a", "x; tidynode: a");
	expect_replaced("x; tidynode: a; tidynode: b", "", "tidynode: c",
			"x; tidynode: a; tidynode: c");
}

Test(fault_text, is_one_plain_line)
{
	char text[FAULT_TEXT_MAX];

	fault_text_fit(text, "a\nb\033[2J\xff");
	cr_assert_str_eq(text, "a?b?[2J?");
}

Test(fault_text, keeps_both_ends_of_a_long_text)
{
	char whole[2000];
	char text[FAULT_TEXT_MAX];

	(void)text_format(whole, sizeof(whole), "job 812 %1500s: Operation not permitted", "file");
	fault_text_fit(text, whole);
	cr_assert(text_after(text, "job 812 "));
	cr_assert(reason_ends_with(text, "file: Operation not permitted"));
}

Test(state_file_name, is_one_visible_name_for_each_key)
{
	char key[5000];

	cr_assert_str_eq(STATE_FILE_NAME("job.812.process"), "job.812.process");
	cr_assert_str_neq(STATE_FILE_NAME("check.mount./a/b"), STATE_FILE_NAME("check.mount./a_b"));
	cr_assert_null(strchr(STATE_FILE_NAME("../../etc/passwd"), '/'));
	cr_assert_neq(STATE_FILE_NAME("..")[0], '.');
	(void)text_format(key, sizeof(key), "%04000d", 1);
	cr_assert_str_neq(STATE_FILE_NAME(key), STATE_FILE_NAME(key + 1));
}
