/* What becomes of a process that holds the GPU of a job that is over. */
#include "cleanup/rules.h"
#include "tests/unit/config_text.h"

enum {
	ALICE = 2001,
	BOB,
	OVER = 7,
	BOBS_JOB,
};

static struct job_status statuses[] = {
	{ OVER, .uid = ALICE, .own = true, .ended_ms = 5, .stepd_started_ms = JOB_NEVER },
	{ BOBS_JOB, .uid = BOB, .recorded = true, .in_cgroup = true, .ended_ms = JOB_NEVER },
};

static enum gpu_holder judge(const char *settings, struct proc_status status,
			     struct holder_facts facts)
{
	auto_config struct config *config = accepted(settings);

	facts.status = &status;
	facts.is_exempt |= status.uid == 0;
	return rules_judge_gpu_holder(config, &(struct job_list){ statuses, .count = 2 }, &facts);
}

#define JUDGE(its_uid, ...)                                                   \
	judge("", (struct proc_status){ .name = "python", .uid = (its_uid) }, \
	      (struct holder_facts){ __VA_ARGS__ })

Test(rules_gpus, a_process_of_no_job_is_a_stray_unless_it_is_exempt_or_protected)
{
	cr_expect_eq(JUDGE(ALICE, .started_for = OVER, .holds_taken_gpu = true), HOLDER_STRAY);
	cr_expect_eq(JUDGE(ALICE, .started_for = BOBS_JOB), HOLDER_STRAY);
	cr_expect_eq(JUDGE(ALICE, .in_container = true), HOLDER_STRAY);
	cr_expect_eq(JUDGE(BOB, .started_for = 0), HOLDER_STRAY);
	cr_expect_eq(JUDGE(ALICE, .is_exempt = true), HOLDER_EXEMPT);
	cr_expect_eq(JUDGE(ALICE, .protection = PROTECTED_BY_CONDOR), HOLDER_OTHER_WORK);
}

Test(rules_gpus, nothing_in_slurms_cgroups_is_a_stray)
{
	struct holder_facts own = { .location = CGROUP_IN_JOB, .cgroup.job_id = OVER };

	cr_expect_eq(JUDGE(ALICE, .location = CGROUP_UNKNOWN), HOLDER_OTHER_WORK);
	cr_expect_eq(JUDGE(ALICE, .location = CGROUP_IN_JOB, .cgroup.job_id = 99),
		     HOLDER_OTHER_WORK);
	cr_expect_eq(judge("", (struct proc_status){ .uid = ALICE }, own), HOLDER_OTHER_WORK);
	cr_expect_eq(judge("processes { enabled = no }", (struct proc_status){ .uid = ALICE }, own),
		     HOLDER_EXEMPT);
}

Test(rules_gpus, what_may_work_for_a_live_job_stays)
{
	cr_expect_eq(JUDGE(BOB, .started_for = BOBS_JOB), HOLDER_OTHER_WORK);
	cr_expect_eq(JUDGE(0, .started_for = BOBS_JOB), HOLDER_OTHER_WORK);
	cr_expect_eq(JUDGE(BOB, .holds_taken_gpu = true), HOLDER_OTHER_WORK);
	cr_expect_eq(JUDGE(BOB, .in_container = true), HOLDER_OTHER_WORK);
	cr_expect_eq(JUDGE(ALICE, .in_container = true, .holds_taken_gpu = true),
		     HOLDER_OTHER_WORK);
	statuses[1].in_cgroup = false;
	cr_expect_eq(JUDGE(BOB, .started_for = 0), HOLDER_OTHER_WORK);
	statuses[1].uid = JOB_UID_UNKNOWN;
	cr_expect_eq(JUDGE(ALICE, .started_for = 0), HOLDER_OTHER_WORK);
}

Test(rules_gpus, roots_container_is_left_over_if_it_is_newer_than_the_job_and_no_monitor)
{
	struct holder_facts container = { .in_container = true, .began_after_job = true };

	cr_expect_eq(judge("", (struct proc_status){ .name = "python" }, container),
		     HOLDER_CONTAINER);
	cr_expect_eq(judge("", (struct proc_status){ .name = "nv-hostengine" }, container),
		     HOLDER_EXEMPT);
	cr_expect_eq(JUDGE(0, .in_container = true), HOLDER_EXEMPT);
	cr_expect_eq(JUDGE(0, .began_after_job = true), HOLDER_EXEMPT);
}
