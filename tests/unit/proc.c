#include <criterion/criterion.h>
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "sys/proc.h"
#include "sys/scope.h"

Test(proc_status, is_not_misled_by_a_name)
{
	static const char name[] = "\nUid:\t0\\) S 1";
	struct proc_status status;
	struct proc_stat stat;

	cr_assert_eq(prctl(PR_SET_NAME, name), 0);
	auto_close int proc_fd = proc_open((pid_t)syscall(SYS_gettid));
	cr_assert_eq(proc_status_read(proc_fd, &status), 0);
	cr_assert_eq(proc_stat_read(proc_fd, &stat), 0);

	cr_assert_str_eq(status.name, name);
	cr_assert_eq(status.parent, getppid());
	cr_assert_eq(stat.group, getpgrp());
	cr_assert_leq(stat.started_ms, proc_uptime_ms());
}

Test(proc_status, gives_the_real_uid_and_sees_a_zombie_leader_as_alive)
{
	struct proc_status status;

	cr_assert_eq(
		proc_status_parse("Name:\tx\nState:\tZ (zombie)\nUid:\t7\t0\t0\t0\nThreads:\t2\n",
				  &status),
		0);
	cr_assert_eq(status.uid, 7);
	cr_assert_not(proc_is_dead(&status));
	cr_assert_eq(proc_status_parse("Name:\tx\nState:\tS (sleeping)\n", &status), -EBADMSG);
}

Test(proc_signal, reaches_a_process_and_not_its_successor)
{
	int status;
	pid_t pid = fork();
	if (pid == 0)
		_exit(pause());

	auto_close int proc_fd = proc_open(pid);
	cr_assert_eq(proc_signal(proc_fd, pid, SIGKILL), 0);
	cr_assert_eq(waitpid(pid, &status, 0), pid);
	cr_assert_eq(WTERMSIG(status), SIGKILL);
	/* As if we had got its pid since. */
	cr_assert_eq(proc_signal(proc_fd, getpid(), SIGKILL), -ESRCH);
}
