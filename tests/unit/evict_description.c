#include <criterion/criterion.h>
#include <errno.h>

#include "evict/description.h"
#include "evict/pattern.h"
#include "evict/requeue.h"
#include "sys/scope.h"

static void assert_expands(const char *pattern, unsigned int flags, const char *expected)
{
	char *arguments[] = { "solve", "-bare", "-o", "a*b", "--name=run", "-last" };
	char *environment[] = { "SCRATCHY=no", "SCRATCH=/fast" };
	const struct invocation invocation = {
		.arguments = { arguments, ARRAY_SIZE(arguments) },
		.environment = { environment, ARRAY_SIZE(environment) },
		.input = "! prefix='no'\n my_prefix=no, PREFIX = 'si 2',\nwrite_restart r.bin\n",
		.folder = "/work",
		.rank = 3,
	};
	char path[PATH_MAX];

	cr_assert_null(pattern_error(pattern, flags));
	cr_assert_eq(pattern_expand(path, pattern, &invocation, flags), expected ? 0 : -ENOENT);
	if (expected)
		cr_assert_str_eq(path, expected);
}

Test(evict_description, a_name_is_the_first_alternative_that_has_a_value)
{
	assert_expands("%{-bare|-last|-none|--name|x}.%r", 0, "run.3");
	assert_expands("%{$UNSET|$SCRATCH}/%{@prefix}/%{@write_restart}", 0, "/fast/si 2/r.bin");
	assert_expands("%{<|plain}%d", 0, "plain%d");
	assert_expands("%{-none|@none}", 0, NULL);
}

Test(evict_description, a_value_is_no_wildcard_and_a_relative_name_is_in_the_folder)
{
	assert_expands("%{-o}*", PATTERN_GLOB | PATTERN_IN_FOLDER, "/work/a\\*b*");
	assert_expands("%{$SCRATCH}/x", PATTERN_IN_FOLDER, "/fast/x");
}

Test(evict_description, every_shipped_description_is_valid_and_can_be_recognised)
{
	cr_assert_not_null(shipped_descriptions[0].name);
	for (const struct shipped_description *each = shipped_descriptions; each->name; each++) {
		struct description description;

		cr_assert_eq(description_load(&description, each->name), 0, "%s", each->name);
		cr_assert_not_null(description.keys.matches[0], "%s", each->name);
		description_free(&description);
	}
}

Test(evict_description, a_way_to_ask_on_the_command_line_replaces_that_of_the_description)
{
	char *argv[] = { "tidynode-evict", "--signal=HUP", "solve", NULL };
	struct evict_options options;
	struct description description;

	cr_assert_eq(evict_options_parse(&options, PROGRAM_EVICT, 3, argv), 0);
	cr_assert_eq(
		description_parse(&description, "x", "stop-file=STOP\r\ncheckpoint-file = a\r\n"),
		0);
	evict_options_merge(&options, &description.keys);

	cr_assert_eq(options.signal, SIGHUP);
	cr_assert_null(options.stop_file);
	cr_assert_str_eq(options.checkpoint_files[0], "a");
	description_free(&description);
	evict_options_free(&options);
}

Test(evict_requeue, only_a_job_that_ends_with_no_other_explanation_was_cancelled)
{
	cr_assert_eq(requeue_parse_fate("7 restarts=2 COMPLETING None\n", 2), FATE_CANCELLED);
	cr_assert_eq(requeue_parse_fate("7 restarts=3 COMPLETING None\n", 2), FATE_REQUEUED);
	cr_assert_eq(requeue_parse_fate("7 restarts=2 COMPLETING TimeLimit\n", 2), FATE_TIME_LIMIT);
	cr_assert_eq(requeue_parse_fate("7 restarts=2 RUNNING None\n", 2), FATE_RUNNING);
	cr_assert_eq(requeue_parse_fate("7 restarts=2", 2), FATE_UNKNOWN);
	cr_assert_eq(requeue_parse_fate("", 0), FATE_UNKNOWN);
}
