#include <criterion/criterion.h>
#include <sys/wait.h>

#include "evict/checkpoint.h"

/* EXPECTED has a letter for each moment: none, finished, Confirmed, x for failed, or unhandled. */
static void assert_judged(const struct evict_options *options, int wait_status,
			  const char *expected)
{
	char judged[AFTER_REQUEST + 2] = "";

	for (enum exit_moment moment = BEFORE_EVICTION; moment <= AFTER_REQUEST; moment++)
		judged[moment] = "nfCxu"[checkpoint_judge_exit(options, wait_status, moment)];
	cr_assert_str_eq(judged, expected, "status %#x gives %s", wait_status, judged);
}

Test(evict_checkpoint, exit_0_means_saved_only_after_the_request)
{
	const struct evict_options options = evict_options_default(PROGRAM_EVICT);

	assert_judged(&options, W_EXITCODE(0, 0), "fnC");
	assert_judged(&options, W_EXITCODE(85, 0), "CCC");
	assert_judged(&options, W_EXITCODE(3, 0), "nnx");
	cr_assert_eq(checkpoint_judge_exit(&options, STATUS_UNKNOWN, AFTER_REQUEST),
		     CHECKPOINT_FAILED);
}

Test(evict_checkpoint, with_checkpoint_exit_only_that_code_means_saved)
{
	struct evict_options options = evict_options_default(PROGRAM_EVICT);

	options.checkpoint_exit.any = options.checkpoint_exit.has[128 + SIGTERM] = true;
	assert_judged(&options, W_EXITCODE(0, 0), "fff");
	assert_judged(&options, W_EXITCODE(0, SIGTERM), "CCC");
	assert_judged(&options, W_EXITCODE(85, 0), "nnx");
	cr_assert_eq(checkpoint_judge_exit(&options, STATUS_UNKNOWN, AFTER_REQUEST),
		     CHECKPOINT_FAILED);
}

Test(evict_checkpoint, dying_of_the_signal_is_unhandled_unless_a_handler_was_seen)
{
	struct evict_options options = evict_options_default(PROGRAM_EVICT);

	assert_judged(&options, W_EXITCODE(0, SIGUSR1), "nnx");
	options.target = TARGET_CHILD;
	assert_judged(&options, W_EXITCODE(0, SIGUSR1), "nnu");
}
