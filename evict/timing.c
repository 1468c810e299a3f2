#include "evict/timing.h"

#include <errno.h>
#include <sys/param.h>
#include <time.h>

#include "sys/log.h"
#include "sys/units.h"

enum {
	UNSCHEDULED_TIMEOUT_MS = 55 * 60 * 1000,
	/* What is kept back to end the leftovers, leave the gang and exit. */
	MARGIN_SHARE = 10,
	MARGIN_MIN_MS = 1500,
	MARGIN_MAX_MS = 10000,
};

static int64_t timeout_within(int64_t allowed_ms)
{
	if (allowed_ms == NOT_GIVEN)
		return UNSCHEDULED_TIMEOUT_MS;

	int64_t margin_ms = MAX(MARGIN_MIN_MS, MIN(allowed_ms / MARGIN_SHARE, MARGIN_MAX_MS));
	return MAX(allowed_ms - margin_ms, allowed_ms / 2);
}

static int check_limit(int64_t before_ms, const struct scheduler *scheduler)
{
	if (scheduler->end_s == NOT_GIVEN) {
		log_error(
			"--before-limit: the job's end time is not known: SLURM_JOB_END_TIME, which "
			"Slurm sets from 23.02 on, is missing; use sbatch --signal instead");
		return -EINVAL;
	}
	int64_t length_ms = (scheduler->end_s - scheduler->start_s) * 1000;
	if (scheduler->start_s != NOT_GIVEN && length_ms <= before_ms) {
		log_error("--before-limit: %s leaves no time to work in a job of %s",
			  DURATION_TEXT(before_ms), DURATION_TEXT(MAX(length_ms, 0)));
		return -EINVAL;
	}
	return 0;
}

int timing_plan(struct timing *timing, const struct evict_options *options,
		const struct scheduler *scheduler)
{
	bool chosen = options->checkpoint_timeout_ms != NOT_GIVEN;
	int64_t allowed_ms = options->time_allowed_ms != NOT_GIVEN ? options->time_allowed_ms
								   : scheduler->allowed_ms;

	timing->timeout_ms = chosen ? options->checkpoint_timeout_ms : timeout_within(allowed_ms);
	timing->limit_timeout_ms = timing->timeout_ms;
	timing->limit_in_ms = NOT_GIVEN;
	if (options->before_limit_ms == NOT_GIVEN)
		return 0;
	if (check_limit(options->before_limit_ms, scheduler) < 0)
		return -EINVAL;

	int64_t left_ms = MAX((scheduler->end_s - time(NULL)) * 1000, 0);
	timing->limit_in_ms = MAX(left_ms - options->before_limit_ms, 0);
	if (!chosen)
		timing->limit_timeout_ms += left_ms - timing->limit_in_ms;
	return 0;
}
