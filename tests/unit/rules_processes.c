#include <criterion/criterion.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "cleanup/exempt.h"
#include "sys/scope.h"

enum {
	ALICE = 2001,
	NO_SUCH_PID = 1 << 22,
};

Test(protection, a_protected_cgroup_covers_those_below_it)
{
	struct config config = { .protect_cgroups = { (char *[]){ "/system.slice/k8s*", NULL },
						      1 } };

	cr_assert_eq(rules_protection_by_cgroups(
			     &config, (char[]){ "3:cpu:/\n0::/system.slice/k8s.scope/pod\n" }),
		     PROTECTED_BY_CGROUP);
	cr_assert_eq(
		rules_protection_by_cgroups(&config, (char[]){ "0::/system.slice/cron.service\n" }),
		UNPROTECTED);
}

Test(protection, a_session_counts_only_when_logins_are_kept)
{
#define SESSION "0::/user.slice/user-2001.slice/session-4.scope\n"
	struct config config = { .logins = CONFIG_LOGINS_KILL };

	cr_assert_eq(rules_protection_by_cgroups(&config, (char[]){ SESSION }), UNPROTECTED);
	config.logins = CONFIG_LOGINS_KEEP;
	cr_assert_eq(rules_protection_by_cgroups(&config, (char[]){ SESSION }), PROTECTED_BY_LOGIN);
}

Test(protection, a_process_whose_parent_has_just_gone_is_judged_by_its_new_one)
{
	struct proc_status child;
	int stopped;

	if (geteuid() != 0)
		cr_skip_test("only root can start another user's process");
	cr_assert_eq(prctl(PR_SET_NAME, "condor_starter"), 0);
	pid_t pid = fork();
	if (pid == 0)
		_exit(setuid(ALICE) < 0 || raise(SIGSTOP));
	cr_assert(waitpid(pid, &stopped, WUNTRACED) == pid && WIFSTOPPED(stopped));

	auto_close int proc_fd = proc_open(pid);
	cr_expect_eq(proc_status_read(proc_fd, &child), 0);
	child.parent = NO_SUCH_PID;
	cr_expect_eq(exempt_find_protection(&(struct config){ 0 }, proc_fd, &child,
					    &(enum condor_jobs){ CONDOR_NOT_ASKED }),
		     PROTECTED_BY_CONDOR);
	cr_assert_eq(kill(pid, SIGKILL), 0);
}

static struct proc_status status = { .name = "a.out", .uid = ALICE };
static struct process_facts process = { .status = &status };

Test(job_process, goes_whoever_owns_it_unless_it_runs_the_hook)
{
	cr_assert_eq(rules_judge_job_process(&process), PROCESS_UNRELATED);
	process.in_the_job = process.in_our_cgroups = true;
	(void)text_copy(status.name, sizeof(status.name), "slurmstepd");
	cr_assert_eq(rules_judge_job_process(&process), PROCESS_KILL);

	status.uid = 0;
	process.in_our_cgroups = false;
	cr_assert_eq(rules_judge_job_process(&process), PROCESS_OURS);
	(void)text_copy(status.name, sizeof(status.name), "sudo");
	cr_assert_eq(rules_judge_job_process(&process), PROCESS_KILL);
	process.in_our_cgroups = true;
	cr_assert_eq(rules_judge_job_process(&process), PROCESS_OURS);
	process.is_kernel_thread = true;
	cr_assert_eq(rules_judge_job_process(&process), PROCESS_UNRELATED);
}

static struct job_status job = { .id = 7, .ended_ms = JOB_NEVER, .stepd_started_ms = JOB_NEVER };

static enum process_verdict judge_for(uid_t uid)
{
	return rules_judge_user_process(&(struct config){ .scopes = CONFIG_SCOPE_JOB },
					&(struct uid_set){ .uid = uid },
					&(struct job_list){ .items = &job, .count = 1 }, &process);
}

Test(user_process, goes_only_if_it_is_the_users_and_unprotected)
{
	cr_assert_eq(judge_for(ALICE), PROCESS_KILL);
	cr_assert_eq(judge_for(ALICE + 1), PROCESS_UNRELATED);
	process.is_our_ancestor = true;
	cr_assert_eq(judge_for(ALICE), PROCESS_OURS);
	process.protection = PROTECTED_BY_STEPD;
	cr_assert_eq(judge_for(ALICE), PROCESS_SPARED);
}

Test(user_process, in_a_cgroup_of_slurms_goes_only_if_that_job_is_known_to_be_gone)
{
	process.location = CGROUP_UNKNOWN;
	cr_assert_eq(judge_for(ALICE), PROCESS_SPARED);
	process.location = CGROUP_IN_JOB;
	process.cgroup.job_id = 8;
	cr_assert_eq(judge_for(ALICE), PROCESS_SPARED);

	process.cgroup.job_id = 7;
	job.in_cgroup = true;
	cr_assert_eq(judge_for(ALICE), PROCESS_SPARED);
	job.at_controller = AT_CONTROLLER_GONE;
	cr_assert_eq(judge_for(ALICE), PROCESS_KILL);
	job.own = true;
	cr_assert_eq(judge_for(ALICE), PROCESS_SPARED);
}
