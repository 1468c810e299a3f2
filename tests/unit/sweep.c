#include <criterion/criterion.h>
#include <errno.h>

#include "report/sweep.h"

static struct sweep_tally tally;
static struct sweep_list list;
static struct sweep sweep = { .tally = &tally };

#define note(...) sweep_note(&sweep, &(struct sweep_item){ .kind = __VA_ARGS__ })

Test(sweep, counts_only_what_goes)
{
	note(SWEEP_FILE, SWEEP_REMOVED, .bytes = 5);
	note(SWEEP_FILE, SWEEP_RECENT, .bytes = 100);
	note(SWEEP_FOLDER, SWEEP_TRASHED);
	note(SWEEP_MOUNT, SWEEP_MOUNTED);
	cr_assert(tally.removed[SWEEP_FILE] == 1 && tally.removed[SWEEP_FOLDER] == 1);
	cr_assert(tally.bytes == 5 && tally.mounts_left == 1 && tally.failures == 0);
}

static void fill_list_with_files(void)
{
	sweep.list = &list;
	for (int i = 0; i <= SWEEP_MAX_LISTED; i++)
		note(SWEEP_FILE, SWEEP_REMOVED, .name = "/file");
}

Test(sweep, the_list_fills_one_kind_at_a_time)
{
	fill_list_with_files();
	cr_assert_not(sweep_wants_name(&sweep, &(struct sweep_item){ .kind = SWEEP_FILE }));
	note(SWEEP_PROCESS, SWEEP_REMOVED, .name = "a.out");
	cr_assert(list.cut && list.count == SWEEP_MAX_LISTED + 1);
	cr_assert_str_eq(list.items[SWEEP_MAX_LISTED].name, "a.out");
}

Test(sweep, keeps_the_first_failure_even_when_the_list_is_full)
{
	fill_list_with_files();
	note(SWEEP_FILE, SWEEP_FAILED, -EPERM, .name = "/first");
	note(SWEEP_FILE, SWEEP_FAILED, -EIO, .name = "/second");
	cr_assert(tally.failures == 2 && tally.first_failure.error == -EPERM);
	cr_assert_str_eq(tally.first_failure.name, "/first");
}

Test(sweep, counts_more_survivors_than_it_describes)
{
	for (pid_t pid = 1; pid <= 2 * SWEEP_MAX_SURVIVORS; pid++)
		sweep_note_survivor(&sweep, &(struct sweep_survivor){ .pid = pid });
	cr_assert_eq(tally.survivor_count, 2 * SWEEP_MAX_SURVIVORS);
	cr_assert_eq(tally.survivors[SWEEP_MAX_SURVIVORS - 1].pid, SWEEP_MAX_SURVIVORS);
	cr_assert_eq(tally.first_failure.error, 0);
}
