#include "evict/mpi/course.h"

#include <sys/param.h>

static void enter(struct course *course, enum stage stage, int64_t ends_ms)
{
	course->stage = stage;
	course->stage_ends_ms = ends_ms;
}

static void finish(struct course *course, enum verdict verdict, enum save_result save)
{
	enter(course, STAGE_DONE, 0);
	course->verdict = verdict;
	course->save = save;
}

/*
 * An eviction that came after a failure, or after the work was done, is none. The gang knows which
 * came first; this slot may see MPI fail over an eviction before it hears of one.
 */
static void finish_with(struct course *course, const struct facts *facts, enum save_result save)
{
	bool failed = facts->gang->failure.wait_status != 0;
	bool interrupted = course->evicted_ms != 0 && !failed && save > SAVE_FINISHED;

	finish(course, interrupted ? VERDICT_EVICTED : VERDICT_ENDED, save);
}

static bool all_have_settled(const struct facts *facts)
{
	return facts->gang->settled || facts->gang->alone;
}

static bool has_passed(int64_t limit_ms, const struct facts *facts)
{
	return limit_ms != 0 && facts->now_ms >= limit_ms;
}

/* Later than the ranks' own deadlines, which are meant to come first. 0: no limit. */
static int64_t save_ends_ms(const struct course *course)
{
	if (course->evicted_ms == 0 || course->stage == STAGE_DRAINING)
		return 0;
	return course->evicted_ms + course->save_timeout_ms + COURSE_OVERHEAD_MS -
	       COURSE_DRAINING_MS;
}

static bool is_evicted(const struct facts *facts)
{
	return facts->evicted_here || facts->gang->eviction.reason != EVICTION_NONE;
}

static void step_gathering(struct course *course, const struct facts *facts)
{
	if (is_evicted(facts))
		finish(course, VERDICT_CALLED_OFF, SAVE_NONE);
	else if (facts->gang->alone)
		finish(course, VERDICT_NOT_STARTED, SAVE_NONE);
	else if (facts->gang->assembled)
		enter(course, STAGE_RUNNING, 0);
}

static void step_running(struct course *course, const struct facts *facts)
{
	course->failed = facts->failed_here || facts->gang->failure.wait_status != 0;

	if (course->failed && course->first_slot)
		enter(course, STAGE_FAILING, facts->now_ms + COURSE_FAILING_MS);
	else if (course->failed || facts->launcher_ended || facts->stop == STOP_MPIRUN_ENDED)
		enter(course, STAGE_ENDING, 0);
	else if (is_evicted(facts))
		enter(course, STAGE_WARNING, facts->now_ms + COURSE_WARNING_MS);
}

static void step_saving(struct course *course, const struct facts *facts)
{
	if (!facts->ranks_started) {
		finish(course, VERDICT_CALLED_OFF, SAVE_NONE);
	} else if (facts->save_here != SAVE_NONE && all_have_settled(facts)) {
		course->save = MAX(facts->save_here, facts->gang->save);
		enter(course, STAGE_DRAINING, facts->now_ms + COURSE_DRAINING_MS);
	}
}

static void step_stage(struct course *course, const struct facts *facts)
{
	bool overdue = has_passed(course->stage_ends_ms, facts);

	switch (course->stage) {
	case STAGE_GATHERING:
		step_gathering(course, facts);
		break;
	case STAGE_RUNNING:
		step_running(course, facts);
		break;
	case STAGE_WARNING:
		if (overdue || facts->gang->eviction.reason != EVICTION_NONE)
			enter(course, STAGE_SAVING, 0);
		break;
	case STAGE_SAVING:
		step_saving(course, facts);
		break;
	case STAGE_DRAINING:
		if (overdue || facts->launcher_ended)
			finish_with(course, facts, course->save);
		break;
	case STAGE_FAILING:
		if (overdue || facts->launcher_ended)
			enter(course, STAGE_ENDING, 0);
		break;
	case STAGE_ENDING:
		if (all_have_settled(facts))
			finish_with(course, facts, facts->gang->save);
		break;
	case STAGE_DONE:
		break;
	}
}

const struct eviction *course_loss(const struct gang_view *gang)
{
	/* As the cause of an eviction, the news travels faster. */
	if (gang->eviction.reason == EVICTION_LOST || gang->eviction.reason == EVICTION_ABSENT)
		return &gang->eviction;
	return gang->loss.reason != EVICTION_NONE ? &gang->loss : NULL;
}

bool course_step(struct course *course, const struct facts *facts)
{
	enum stage before = course->stage;
	const struct eviction *loss = course_loss(facts->gang);

	if (before == STAGE_DONE)
		return false;
	if (is_evicted(facts) && course->evicted_ms == 0)
		course->evicted_ms = facts->now_ms;

	/* A loss outranks a failure: MPI notices a dead host first, and fails. */
	if (loss && loss->reason == EVICTION_ABSENT)
		finish(course, VERDICT_NOT_STARTED, SAVE_NONE);
	else if (loss)
		finish(course, VERDICT_LOST, SAVE_FAILED);
	else if (facts->stop == STOP_CALLED_OFF)
		finish(course, VERDICT_CALLED_OFF, SAVE_NONE);
	else if (has_passed(save_ends_ms(course), facts))
		finish(course, VERDICT_EVICTED, SAVE_TIMED_OUT);
	else
		step_stage(course, facts);
	return course->stage != before;
}

struct deadline course_deadline(const struct course *course)
{
	return deadline_earlier((struct deadline){ course->stage_ends_ms ?: INT64_MAX },
				(struct deadline){ save_ends_ms(course) ?: INT64_MAX });
}
