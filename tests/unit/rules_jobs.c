#include <criterion/criterion.h>

#include "cleanup/presence.h"

enum {
	ALICE = 2001,
	BOB = 2002,
	EPILOG_MS = 5000
};

/* Each test starts from a job of alice's of which there is no sign, and adds some. */
static struct job_status job = {
	.id = 7, .uid = ALICE, .ended_ms = JOB_NEVER, .stepd_started_ms = JOB_NEVER
};
static char why[TEXT_MAX];

static enum presence presence_of(uid_t uid)
{
	return rules_judge_presence(&job, 1, (struct subject){ SUBJECT_USER, uid }, why);
}

Test(presence, a_record_counts_whatever_else_is_missing)
{
	job.recorded = true;
	job.at_controller = AT_CONTROLLER_GONE;
	cr_assert_eq(presence_of(ALICE), PRESENT_RECORDED);
	cr_assert_str_eq(why, "job 7 is still on the node");
	cr_assert_eq(presence_of(BOB), ABSENT);
}

Test(presence, a_job_of_unknown_owner_may_be_anyones)
{
	job.uid = JOB_UID_UNKNOWN;
	job.stepd_started_ms = 1;
	cr_assert_eq(presence_of(BOB), PRESENCE_UNKNOWN);
}

Test(presence, what_lingers_of_an_ended_job_is_not_life)
{
	job.ended_ms = EPILOG_MS;
	job.in_cgroup = true;
	job.stepd_started_ms = EPILOG_MS - 1000;
	cr_assert_eq(presence_of(ALICE), ABSENT);
}

Test(presence, a_newer_step_daemon_is_a_run_that_had_no_prolog)
{
	job.ended_ms = EPILOG_MS;
	job.stepd_started_ms = EPILOG_MS + 1000;
	cr_assert_eq(presence_of(ALICE), PRESENT_OTHERWISE);
}

Test(presence, the_controllers_answer_counts_only_if_it_is_newer_than_the_epilog)
{
	job.ended_ms = EPILOG_MS;
	job.at_controller = AT_CONTROLLER_RUNNING;
	job.asked_ms = EPILOG_MS - 1;
	cr_assert_eq(presence_of(ALICE), ABSENT);
	job.asked_ms = EPILOG_MS + 1;
	cr_assert_eq(presence_of(ALICE), PRESENT_OTHERWISE);
}

Test(presence, a_completing_job_is_live_while_it_may_have_a_process)
{
	job.at_controller = AT_CONTROLLER_COMPLETING;
	cr_assert_eq(presence_of(ALICE), ABSENT);
	job.search_incomplete = true;
	cr_assert_eq(presence_of(ALICE), PRESENT_OTHERWISE);
	job.search_incomplete = false;
	job.in_cgroup = true;
	cr_assert_eq(presence_of(ALICE), PRESENT_OTHERWISE);
}

Test(presence, a_cgroup_is_a_job_until_the_controller_says_otherwise)
{
	job.in_cgroup = true;
	cr_assert_eq(presence_of(ALICE), PRESENT_OTHERWISE);
	job.at_controller = AT_CONTROLLER_GONE;
	cr_assert_eq(presence_of(ALICE), ABSENT);
	job.of_other_slurmd = true;
	cr_assert_eq(presence_of(ALICE), PRESENT_OTHERWISE);
}

Test(presence, the_wider_scopes_are_left_to_the_last_epilog)
{
	job.ended_ms = EPILOG_MS;
	job.ending = true;
	cr_assert_eq(presence_of(ALICE), PRESENT_RECORDED);
	job.own = true;
	cr_assert_eq(presence_of(ALICE), ABSENT);
}

Test(account, root_nobody_low_and_listed_uids_are_exempt)
{
	struct config config = { .min_uid = 1000,
				 .exempt_users = { (char *[]){ "bob", "2001", NULL }, 2 } };

	cr_assert(rules_uid_is_exempt(&config, 0, why));
	cr_assert(rules_uid_is_exempt(&config, 999, why));
	cr_assert(rules_uid_is_exempt(&config, 65534, why));
	cr_assert(rules_uid_is_exempt(&config, ALICE, why));
	cr_assert_not(rules_uid_is_exempt(&config, 1000, why));
}

Test(account, an_exemption_outweighs_a_failed_lookup_and_that_spares_too)
{
	struct config config = { .min_uid = 1000 };
	struct user_facts user = { .uid = ALICE };

	cr_assert_eq(rules_judge_user(&config, &user, why), NOT_EXEMPT);
	(void)text_copy(user.failure, TEXT_MAX, "cannot look up group staff");
	cr_assert_eq(rules_judge_user(&config, &user, why), EXEMPTION_UNKNOWN);
	cr_assert_str_eq(why, "cannot look up group staff");
	user.exempt_group = "wheel";
	cr_assert_eq(rules_judge_user(&config, &user, why), EXEMPT);
	cr_assert_str_eq(why, "exempt: in group wheel");
}

Test(stepd_job_id, reads_a_socket_name_and_nothing_else)
{
	cr_assert_eq(stepd_job_id("gpu_a_7_812.4294967291"), 812);
	cr_assert_eq(stepd_job_id("n1.example.org_812.0.1"), 812);
	cr_assert_eq(stepd_job_id("cred_state.old"), 0);
	cr_assert_eq(stepd_job_id("job00812"), 0);
}
