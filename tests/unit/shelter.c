#include <criterion/criterion.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "cleanup/shelter.h"
#include "sys/scope.h"

enum {
	ALICE = 2001,
	NO_SUCH_PID = 1 << 22,
};

Test(shelter, a_protected_cgroup_covers_those_below_it)
{
	struct config config = { .protect_cgroups = { (char *[]){ "/system.slice/k8s*", NULL },
						      1 } };

	cr_assert_eq(shelter_of_cgroups(&config,
					(char[]){ "3:cpu:/\n0::/system.slice/k8s.scope/pod\n" }),
		     SHELTER_CGROUP);
	cr_assert_eq(shelter_of_cgroups(&config, (char[]){ "0::/system.slice/cron.service\n" }),
		     SHELTER_NONE);
}

Test(shelter, a_session_counts_only_when_logins_are_kept)
{
#define SESSION "0::/user.slice/user-2001.slice/session-4.scope\n"
	struct config config = { .logins = CONFIG_LOGINS_KILL };

	cr_assert_eq(shelter_of_cgroups(&config, (char[]){ SESSION }), SHELTER_NONE);
	config.logins = CONFIG_LOGINS_KEEP;
	cr_assert_eq(shelter_of_cgroups(&config, (char[]){ SESSION }), SHELTER_LOGIN);
}

Test(shelter, a_process_whose_parent_has_just_gone_is_judged_by_its_new_one)
{
	struct proc_status status;
	int stopped;

	if (geteuid() != 0)
		cr_skip_test("only root can start another user's process");
	cr_assert_eq(prctl(PR_SET_NAME, "condor_starter"), 0);
	pid_t pid = fork();
	if (pid == 0)
		_exit(setuid(ALICE) < 0 || raise(SIGSTOP));
	cr_assert(waitpid(pid, &stopped, WUNTRACED) == pid && WIFSTOPPED(stopped));

	auto_close int proc_fd = proc_open(pid);
	cr_expect_eq(proc_status_read(proc_fd, &status), 0);
	status.parent = NO_SUCH_PID;
	cr_expect_eq(shelter_of(&(struct config){ 0 }, proc_fd, &status), SHELTER_CONDOR);
	cr_assert_eq(kill(pid, SIGKILL), 0);
}
