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

Test(evict_checkpoint, where_files_are_known_no_exit_code_confirms_and_no_death_is_confirmed)
{
	struct evict_options options = evict_options_default(PROGRAM_EVICT);
	const struct evidence written = { .saved = true, .progressed = true };
	const struct evidence older = { .progressed = true };

	options.checkpoint_files[0] = "state";
	cr_assert_eq(checkpoint_judge(&options, 0, &older), CHECKPOINT_FAILED);
	cr_assert_eq(checkpoint_judge(&options, W_EXITCODE(85, 0), &older), CHECKPOINT_FAILED);
	cr_assert_eq(checkpoint_judge(&options, W_EXITCODE(1, 0), &written), CHECKPOINT_FAILED);
	cr_assert_eq(checkpoint_judge(&options, STATUS_UNKNOWN, &written), CHECKPOINT_CONFIRMED);
	cr_assert_eq(checkpoint_judge(&options, W_EXITCODE(0, SIGKILL), &written),
		     CHECKPOINT_FAILED);
	cr_assert_eq(checkpoint_judge(&options, W_EXITCODE(137, 0), &written), CHECKPOINT_FAILED);

	options.described = true;
	cr_assert_eq(checkpoint_judge(&options, W_EXITCODE(1, 0), &written), CHECKPOINT_FAILED);
	options.periodic = true;
	cr_assert_eq(checkpoint_judge(&options, 0, &written), CHECKPOINT_FINISHED);
	cr_assert_eq(checkpoint_judge(&options, W_EXITCODE(0, SIGTERM), &older),
		     CHECKPOINT_CONFIRMED);
}

Test(evict_checkpoint, a_described_exit_code_is_an_error_unless_a_save_was_requested)
{
	struct evict_options options = evict_options_default(PROGRAM_EVICT);

	options.described = options.checkpoint_exit.any = options.checkpoint_exit.has[1] = true;
	assert_judged(&options, W_EXITCODE(1, 0), "nnC");
}
