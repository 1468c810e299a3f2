#include <criterion/criterion.h>
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "sys/child.h"
#include "sys/scope.h"

enum {
	PATIENCE_MS = 60000
};

static char output[16];

static int refuse(void *answer)
{
	*(int *)answer = 42;
	return -EACCES;
}

static int exit_as_a_library_might(void *data)
{
	(void)data;
	_exit(1);
}

static int hang(void *data)
{
	(void)data;
	return pause();
}

static int run_shell(char *script, int64_t timeout_ms)
{
	return child_run_program((char *[]){ "/bin/sh", "-c", script, NULL }, environ,
				 deadline_in(timeout_ms), output, sizeof(output));
}

Test(child_call, gives_the_result_and_shares_memory)
{
	int *answer = shared_alloc(sizeof(*answer));

	cr_assert_eq(child_call(refuse, answer, deadline_in(PATIENCE_MS)), -EACCES);
	cr_assert_eq(*answer, 42);
	shared_free(answer, sizeof(*answer));
}

Test(child_call, does_not_take_an_exit_for_a_result)
{
	cr_assert_eq(child_call(exit_as_a_library_might, NULL, deadline_in(PATIENCE_MS)), -ECHILD);
}

Test(child_call, gives_up_at_the_deadline)
{
	cr_assert_eq(child_call(hang, NULL, deadline_in(10)), -ETIMEDOUT);
}

Test(child_run_program, keeps_the_start_of_endless_output)
{
	int status = run_shell("echo first >&2; head -c 1000000 /dev/zero | tr '\\0' x; exit 3",
			       PATIENCE_MS);

	cr_assert(WIFEXITED(status) && WEXITSTATUS(status) == 3);
	cr_assert_str_eq(output, "first\nxxxxxxxxx");
}

Test(child_run_program, does_not_wait_for_what_the_program_left_behind)
{
	cr_assert_eq(run_shell("sleep 1000 & echo done", PATIENCE_MS), 0);
	cr_assert_str_eq(output, "done\n");
}

Test(child_run_program, times_out_with_its_output_closed)
{
	cr_assert_eq(run_shell("exec sleep 1000 >&- 2>&-", 50), -ETIMEDOUT);
}

Test(child_run_program, says_why_a_program_cannot_start)
{
	int status = child_run_program((char *[]){ "/no", NULL }, environ, deadline_in(PATIENCE_MS),
				       output, sizeof(output));

	cr_assert(WIFEXITED(status) && WEXITSTATUS(status) == 127);
	cr_assert_str_eq(output, "/no: No such fi");
}
