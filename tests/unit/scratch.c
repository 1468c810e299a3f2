#include <criterion/criterion.h>
#include <string.h>

#include "cleanup/rules.h"
#include "state/enter.h"

static const struct job job = {
	.id = 7,
	.steps_left = STEP_ALL,
	.scratch = { [0] = { "/s/7", .variables = "SCRATCH WORK ", .limit = { 1024, 4096, 99 } },
		     [7] = { "/run/e/2001", "enroot", "RUNTIME ", SCRATCH_OF_USER,
			     .must_be_local = true } },
	.setup = { .has_scratch = true,
		   .folders = { 2, { "/dev/shm", "/var/tmp" } },
		   .storage[1] = { "/local", { .bytes = 2048 } } },
};

static void write_and_parse(struct record *record)
{
	record_start(record, "test", 1);
	job_put(record, &job);
	cr_assert_eq(record_finish(record), 0);
	cr_assert_eq(record_parse(record, "test", 1), 1);
}

Test(scratch, reads_back_from_a_record)
{
	struct record record;
	struct job read;

	write_and_parse(&record);
	cr_assert_eq(job_get(&record, &read), 0);
	cr_expect_eq(read.steps_left, STEP_ALL);
	cr_expect_str_eq(read.scratch[0].variables, "SCRATCH WORK ");
	cr_expect(read.scratch[0].limit.max_bytes == 4096 && read.scratch[0].limit.project == 99);
	cr_expect_str_empty(read.scratch[1].path);
	cr_expect_str_eq(read.scratch[7].title, "enroot");
	cr_expect(read.scratch[7].life == SCRATCH_OF_USER && read.scratch[7].must_be_local);
	cr_expect_str_eq(setup_location(&read.setup, 0), "/dev/shm");
	cr_expect_str_eq(setup_location(&read.setup, 1), "/local");
	cr_expect_str_eq(SETUP_CONTENTS(&read.setup, 0), "contents");
	cr_expect_eq(read.setup.storage[1].limit.bytes, 2048);
}

/* It takes a record with any other duty to be damaged, and sets each variable to its one folder. */
Test(scratch, is_recorded_so_that_the_first_release_can_read_it)
{
	struct record record;

	write_and_parse(&record);
	for (const char *duty = NULL; (duty = record_next(&record, "duty", duty));)
		cr_expect(strstr("processes scratch actions owner private", duty), "%s", duty);
	for (const char *name = NULL; (name = record_next(&record, "variable", name));)
		cr_expect_str_neq(name, "RUNTIME");
	cr_expect_str_eq(record_get(&record, "scratch"), "/s/7");
}

Test(scratch, gives_each_variable_its_own_folder)
{
	struct job other = job;
	struct job_variables variables;

	enter_job_variables(&job, true, &variables);
	cr_assert_eq(variables.count, 3);
	cr_expect_str_eq(variables.items[1].name, "WORK");
	cr_expect_str_eq(variables.items[2].value, "/run/e/2001");
	cr_expect_str_eq(variables.tmpdir, "/s/7");

	other.scratch[0] = (struct scratch){ 0 };
	enter_job_variables(&other, false, &variables);
	cr_expect_null(variables.tmpdir);

	other.scratch[1] = (struct scratch){ "/t/7", .variables = "TMPDIR " };
	enter_job_variables(&other, true, &variables);
	cr_expect_str_eq(variables.tmpdir, "/t/7");
}

Test(scratch, of_a_user_stays_where_other_nodes_may_share_it)
{
	cr_expect(rules_scratch_may_go(&job.scratch[7], true));
	cr_expect_not(rules_scratch_may_go(&job.scratch[7], false));
	cr_expect(rules_scratch_may_go(&job.scratch[0], false));
}
