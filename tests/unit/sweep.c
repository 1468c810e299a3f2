#include <criterion/criterion.h>
#include <errno.h>

#include "sweep/sweep.h"

static struct sweep_tally tally;
static int calls;

static bool hear_once(const struct sweep_item *item, void *data)
{
	(void)item;
	(void)data;
	calls++;
	return false;
}

static struct sweep sweep = { .tally = &tally, .observer = hear_once };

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

Test(sweep, an_observer_mutes_one_kind_at_a_time)
{
	note(SWEEP_FILE, SWEEP_REMOVED);
	note(SWEEP_FILE, SWEEP_REMOVED);
	cr_assert_not(sweep_wants_name(&sweep, &(struct sweep_item){ .kind = SWEEP_FILE }));
	note(SWEEP_PROCESS, SWEEP_REMOVED);
	cr_assert_eq(calls, 2);
}

Test(sweep, keeps_the_first_failure_even_when_muted)
{
	note(SWEEP_FILE, SWEEP_REMOVED);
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
