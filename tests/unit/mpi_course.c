#include "evict/mpi/course.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <sys/wait.h>

enum {
	TIMEOUT_MS = 10000
};

static struct gang_view gang;
static struct facts facts = { .now_ms = 1, .gang = &gang };
static struct course course = { .first_slot = true, .save_timeout_ms = TIMEOUT_MS };

static enum stage settle(void)
{
	while (course_step(&course, &facts))
		continue;
	return course.stage;
}

static void start_running(void)
{
	gang.assembled = facts.ranks_started = true;
	cr_assert_eq(settle(), STAGE_RUNNING);
}

TestSuite(mpi_course, .init = start_running);

Test(mpi_course, tells_the_gang_before_the_ranks)
{
	facts.evicted_here = true;
	cr_assert_eq(settle(), STAGE_WARNING);
	gang.eviction.reason = EVICTION_SIGNAL;
	cr_assert_eq(settle(), STAGE_SAVING);
}

Test(mpi_course, signals_the_ranks_although_the_folder_has_stalled)
{
	facts.evicted_here = true;
	settle();
	facts.now_ms = course_deadline(&course).at_ms;
	cr_assert_eq(settle(), STAGE_SAVING);

	facts.now_ms = course_deadline(&course).at_ms;
	cr_assert_eq(settle(), STAGE_DONE);
	cr_assert_eq(course.save, SAVE_TIMED_OUT);
}

Test(mpi_course, holds_saved_ranks_until_every_slot_has_saved)
{
	gang.eviction.reason = EVICTION_SIGNAL;
	facts.save_here = SAVE_CONFIRMED;
	cr_assert_eq(settle(), STAGE_SAVING);
	gang.settled = true;
	cr_assert_eq(settle(), STAGE_DRAINING);
}

Test(mpi_course, takes_a_failure_that_a_lost_slot_explains_for_an_eviction)
{
	facts.failed_here = facts.launcher_ended = true;
	cr_assert_eq(settle(), STAGE_ENDING);
	gang.loss.reason = EVICTION_LOST;
	gang.settled = true;
	settle();
	cr_assert_eq(course.verdict, VERDICT_LOST);
}

Test(mpi_course, does_not_rerun_a_job_that_failed_before_its_eviction)
{
	facts.failed_here = true;
	settle();
	facts.evicted_here = facts.launcher_ended = gang.settled = true;
	gang.failure.wait_status = W_EXITCODE(3, 0);
	gang.save = SAVE_FAILED;
	cr_assert_eq(settle(), STAGE_DONE);
	cr_assert_eq(course.verdict, VERDICT_ENDED);
}

Test(mpi_course, reruns_a_job_that_failed_over_an_eviction_elsewhere)
{
	facts.failed_here = facts.launcher_ended = true;
	settle();
	gang.eviction.reason = EVICTION_SIGNAL;
	gang.settled = true;
	gang.save = SAVE_FAILED;
	cr_assert_eq(settle(), STAGE_DONE);
	cr_assert_eq(course.verdict, VERDICT_EVICTED);
}

Test(mpi_course, does_not_wait_for_an_mpirun_that_ignores_a_failure)
{
	gang.failure.wait_status = W_EXITCODE(3, 0);
	cr_assert_eq(settle(), STAGE_FAILING);
	facts.now_ms += COURSE_FAILING_MS;
	cr_assert_eq(settle(), STAGE_ENDING);
}

static void happen(unsigned int *seed)
{
	bool *const flags[] = { &gang.assembled,      &gang.settled,	   &facts.failed_here,
				&facts.ranks_started, &facts.evicted_here, &facts.launcher_ended };
	size_t choice = (size_t)rand_r(seed) % 12;

	if (choice < 6)
		*flags[choice] = true;
	else if (choice == 6)
		facts.save_here = SAVE_CONFIRMED;
	else if (choice == 7)
		gang.eviction.reason = EVICTION_SIGNAL;
	else
		facts.now_ms += rand_r(seed) % 3000;
	facts.now_ms = facts.now_ms < course_deadline(&course).at_ms
			       ? facts.now_ms
			       : course_deadline(&course).at_ms;
}

Test(mpi_course, ends_in_time_after_an_eviction_whatever_else_happens)
{
	for (unsigned int round = 0; round < 5000; round++) {
		unsigned int seed = round;

		gang = (struct gang_view){ 0 };
		facts = (struct facts){ .now_ms = 1, .gang = &gang };
		course = (struct course){ .first_slot = round % 2, .save_timeout_ms = TIMEOUT_MS };
		while (settle() != STAGE_DONE)
			happen(&seed);

		if (course.evicted_ms == 0)
			cr_assert_eq(course.verdict, VERDICT_ENDED, "seed %u", round);
		else if (facts.now_ms - course.evicted_ms > TIMEOUT_MS + COURSE_OVERHEAD_MS)
			cr_assert_fail("seed %u overstays", round);
	}
}
