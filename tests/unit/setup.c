#include <criterion/criterion.h>
#include <errno.h>
#include <time.h>

#include "state/job.h"
#include "sys/text.h"

static struct setup through_a_record(const struct setup *setup)
{
	struct record record;
	struct setup read;

	record_start(&record, "test", 1);
	setup_put(&record, setup);
	cr_assert_eq(record_finish(&record), 0);
	cr_assert_eq(record_parse(&record, "test", 1), 1);
	cr_assert_eq(setup_get(&record, &read), 0);
	return read;
}

Test(setup, reads_back_what_was_written)
{
	struct setup read = through_a_record(&(struct setup){
		.folders = { 2, { "/tmp", "/dev/shm" } },
		.shown = { 1, { "/tmp/two\nlines" } },
		.ipc = true,
		.keep_ms = 5,
		.failure = "no room",
	});

	cr_assert_eq(read.folders.count, 2);
	cr_assert_str_eq(read.folders.names[1], "/dev/shm");
	cr_assert_str_eq(read.shown.names[0], "/tmp/two\nlines");
	cr_assert(read.ipc && !read.may_opt_out);
	cr_assert_eq(read.keep_ms, 5);
	cr_assert_str_eq(read.failure, "no room");
}

Test(setup, is_not_private_in_a_record_that_says_nothing)
{
	struct setup read = through_a_record(&(struct setup){ 0 });

	cr_assert_not(setup_is_private(&read));
	cr_assert_str_empty(read.failure);
}

Test(setup_list, takes_a_name_once_and_refuses_too_many)
{
	struct setup_list list = { 0 };
	char name[8];

	for (int i = 0; i < 2 * SETUP_MAX_NAMES; i++) {
		(void)text_format(name, sizeof(name), "/%d", i / 2);
		cr_assert_eq(setup_list_add(&list, name), 0);
	}
	cr_assert_eq(setup_list_add(&list, "/more"), -E2BIG);
	cr_assert_eq(list.count, SETUP_MAX_NAMES);
}

Test(setup_list, holds_a_path_only_by_whole_components)
{
	struct setup_list list = { 1, { "/tmp" } };

	cr_assert(setup_list_holding(&list, "/tmp"));
	cr_assert(setup_list_holding(&list, "/tmp/x"));
	cr_assert_null(setup_list_holding(&list, "/tmpfs/x"));
}

Test(job_kept_until, counts_from_the_first_end_only)
{
	struct job job = { 0 };
	cr_assert_eq(job_kept_until_s(&job), 0);

	time_t before = time(NULL);
	job.setup.keep_ms = 60 * 1000;
	cr_assert_geq(job_kept_until_s(&job), before + 60);

	job.keep_until_s = 7;
	cr_assert_eq(job_kept_until_s(&job), 7);
}
