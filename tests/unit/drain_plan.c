#include <criterion/criterion.h>

#include "drain/plan.h"

#define OURS "tidynode: a"

enum {
	NOW_S = 1000000,
	WRITTEN_S = NOW_S - 60,
	DAY_S = 86400,
};

/* Each test starts from a drain that is ours alone, and changes one thing. */
static struct config config = { .drain = { .resume = true, .max_resumes = 3 } };
static struct controller_state state = { .drained = true,
					 .reason = OURS,
					 .reason_time_s = WRITTEN_S };
static struct drain_record memory = {
	.open = true, .own = true, .ours = OURS, .reason_time_s = WRITTEN_S
};
static struct drain_undelivered undelivered;

static struct plan plan_for(const char *wanted)
{
	return plan_next(&(struct plan_facts){ &config, &state, &memory, &undelivered, wanted,
					       .now_s = NOW_S });
}

static void assert_writes(const char *wanted, enum controller_change change, const char *ours)
{
	struct plan plan = plan_for(wanted);

	cr_assert_eq(plan.step, PLAN_WRITE);
	cr_assert_eq(plan.change, change);
	cr_assert_str_eq(plan.ours, ours);
}

Test(drain_plan, lifts_our_own_drain_once_the_faults_are_gone)
{
	cr_assert_eq(plan_for("").step, PLAN_RESUME);
}

Test(drain_plan, writes_only_a_reason_that_has_changed)
{
	cr_assert_eq(plan_for(OURS).step, PLAN_LEAVE);
	assert_writes(OURS "; b", CONTROLLER_DRAIN, OURS "; b");
}

Test(drain_plan, ignores_the_old_reason_of_a_node_in_service)
{
	state = (struct controller_state){ .reason = "bad DIMM" };
	assert_writes(OURS, CONTROLLER_DRAIN, OURS);
	cr_assert_str_empty(plan_for(OURS).reason);
	cr_assert(plan_for(OURS).own);
	cr_assert_eq(plan_for("").step, PLAN_LEAVE);
}

Test(drain_plan, does_not_own_the_drain_of_a_node_that_someone_set_down)
{
	state = (struct controller_state){ .down = true, .reason = "bad DIMM" };
	cr_assert_str_eq(plan_for(OURS).reason, "bad DIMM");
	cr_assert_not(plan_for(OURS).own);
}

Test(drain_plan, does_not_lift_a_changed_text)
{
	state.reason = OURS ", ticket 5";
	cr_assert_eq(plan_for("").step, PLAN_LEAVE);
}

Test(drain_plan, does_not_lift_our_text_with_another_time)
{
	state.reason_time_s++;
	cr_assert_eq(plan_for("").step, PLAN_LEAVE);
	cr_assert_not(plan_for("tidynode: b").own);
}

Test(drain_plan, does_not_lift_what_it_once_found_to_be_anothers)
{
	memory.own = false;
	cr_assert_eq(plan_for("").step, PLAN_LEAVE);
}

Test(drain_plan, takes_only_its_own_part_out_of_a_shared_reason)
{
	state.reason = "bad DIMM; " OURS;
	assert_writes("", CONTROLLER_SET_REASON, "");
}

Test(drain_plan, waits_while_the_node_is_down)
{
	state.down = true;
	cr_assert_eq(plan_for("").step, PLAN_WAIT);
}

Test(drain_plan, waits_while_a_reboot_is_due)
{
	state.rebooting = true;
	cr_assert_eq(plan_for("").step, PLAN_WAIT);
}

Test(drain_plan, never_turns_fail_into_drain_and_never_lifts_it)
{
	state.failed = true;
	assert_writes("tidynode: b", CONTROLLER_FAIL, "tidynode: b");
	assert_writes("", CONTROLLER_SET_REASON,
		      "tidynode: recovered, but state fail is never lifted; was: a");
}

Test(drain_plan, fails_a_drained_node_if_so_configured)
{
	config.drain.state = CONFIG_STATE_FAIL;
	assert_writes(OURS, CONTROLLER_FAIL, OURS);
}

Test(drain_plan, says_once_that_resume_is_off)
{
	config.drain.resume = false;
	assert_writes("", CONTROLLER_SET_REASON, "tidynode: recovered, but resume is off; was: a");

	(void)text_copy(memory.ours, REASON_MAX, "tidynode: recovered, but resume is off; was: a");
	state.reason = memory.ours;
	cr_assert_eq(plan_for("").step, PLAN_LEAVE);
}

Test(drain_plan, counts_only_the_last_days_resumes)
{
	plan_add_resume(&memory, NOW_S - DAY_S);
	plan_add_resume(&memory, NOW_S - DAY_S + 1);
	plan_add_resume(&memory, NOW_S - 100);
	cr_assert_eq(plan_for("").step, PLAN_RESUME);

	plan_add_resume(&memory, NOW_S - 90);
	assert_writes("", CONTROLLER_SET_REASON,
		      "tidynode: recovered, but max_resumes for a day is used up; was: a");
}

Test(drain_plan, replaces_slurms_reason_only_after_a_hook_of_ours_failed)
{
	state.reason = "Epilog error";
	cr_assert_str_eq(plan_for(OURS).reason, "Epilog error");
	cr_assert_eq(plan_for("").step, PLAN_LEAVE);

	undelivered = (struct drain_undelivered){ "tidynode: b", WRITTEN_S };
	cr_assert_str_empty(plan_for(OURS).reason);
	cr_assert(plan_for(OURS).own);
	assert_writes("", CONTROLLER_DRAIN, "tidynode: b");
}

Test(drain_plan, keeps_slurms_reason_from_before_our_hook_failed)
{
	state.reason = "Prolog error";
	state.reason_time_s = WRITTEN_S - 3600;
	undelivered = (struct drain_undelivered){ OURS, WRITTEN_S };
	cr_assert_not(plan_for(OURS).own);
}

Test(drain_plan, disbelieves_times_from_a_clock_that_was_ahead)
{
	for (int i = 0; i < 3; i++)
		plan_add_resume(&memory, NOW_S + 365 * DAY_S);
	cr_assert_eq(plan_for("").step, PLAN_RESUME);

	state.reason = "Prolog error";
	undelivered = (struct drain_undelivered){ OURS, NOW_S + 365 * DAY_S };
	cr_assert(plan_for(OURS).own);
}

Test(drain_plan, owns_a_drain_that_slurm_made_under_our_stale_reason)
{
	memory.open = memory.own = false;
	cr_assert_not(plan_for("tidynode: b").own);

	undelivered = (struct drain_undelivered){ "tidynode: b", NOW_S };
	cr_assert(plan_for("tidynode: b").own);
}
