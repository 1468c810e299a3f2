#include <criterion/criterion.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "evict/target.h"

/*
 * Each letter of CHAIN is a process, and the parent of the next: s a shell, t one with a trap, p a
 * program, h one with a handler, b such a one in the background, w one that has worked for long, c
 * a fork, d a rank of DDP, g a Go program, k a known application, m mpirun, u srun, and r and R an
 * MPI rank with the others here or elsewhere. Each letter of ROLES is the first of none, Saver,
 * relayed, script or launcher.
 */
static void assert_roles(const char *chain, const char *roles)
{
	struct target_candidate candidates[8];
	char chosen[8] = "";
	size_t count = strlen(chain);

	for (size_t i = 0; i < count; i++) {
		char letter = chain[i];
		candidates[i] = (struct target_candidate){ .parent = (int)i - 1,
							   .shell = strchr("st", letter),
							   .handles = !strchr("sp", letter),
							   .background = letter == 'b',
							   .cpu_ms = letter == 'w' ? 60000 : 0,
							   .copy = letter == 'c',
							   .torch_rank = letter == 'd',
							   .by_runtime = letter == 'g',
							   .known = letter == 'k',
							   .mpi_rank = strchr("rR", letter),
							   .all_ranks_here = letter == 'r' };
		if (strchr("mu", letter))
			candidates[i].kind = letter == 'm' ? KIND_MPIRUN : KIND_SRUN;
	}
	(void)target_choose(candidates, count);
	for (size_t i = 0; i < count; i++)
		chosen[i] = "nSrsl"[candidates[i].role];
	cr_assert_str_eq(chosen, roles, "%s gives %s", chain, chosen);
}

Test(evict_target, passes_over_scripts_and_launchers)
{
	assert_roles("sshp", "ssSn");
	assert_roles("hshh", "lslS");
	assert_roles("gh", "lS");
	assert_roles("wr", "lS");
	assert_roles("ssp", "nnn");
}

Test(evict_target, passes_over_the_helpers_of_an_application)
{
	assert_roles("hcc", "Snn");
	assert_roles("wh", "Sn");
	assert_roles("hg", "Sn");
	assert_roles("hb", "Sn");
	assert_roles("pc", "lS");
}

Test(evict_target, asks_every_rank_where_rank_0_is_their_parent)
{
	assert_roles("hdc", "SSn");
}

Test(evict_target, asks_only_a_known_application)
{
	assert_roles("wkh", "lSn");
}

Test(evict_target, goes_through_a_launcher_only_for_ranks_on_other_hosts)
{
	assert_roles("mr", "lS");
	assert_roles("mR", "Sn");
	assert_roles("suh", "sSn");
}

Test(evict_target, believes_a_trap_only_if_it_can_run)
{
	assert_roles("th", "sS");
	assert_roles("tb", "Sr");
	assert_roles("stp", "sSn");
}

Test(evict_target, does_not_go_by_a_handler_that_was_lost_after_the_tree_was_read)
{
	const struct proctree_node node = {
		.status = { .pid = getpid(), .state = 'R', .caught = 1U << (SIGUSR2 - 1) },
	};

	cr_assert(signal(SIGUSR2, SIG_DFL) != SIG_ERR);
	cr_assert_not(target_examine(&node, SIGUSR2).handles);
}

Test(evict_target, finds_and_ends_a_daemon_with_and_without_the_kernels_list_of_children)
{
	static const pid_t nobody[] = { 0 };
	auto_proctree struct proctree listed = { 0 };
	auto_proctree struct proctree searched = { 0 };
	int ready[2];
	char byte;

	cr_assert(proctree_adopt_orphans() == 0 && pipe2(ready, O_CLOEXEC) == 0);
	pid_t child = fork();
	if (child == 0) {
		if (fork() == 0 && setsid() > 0)
			(void)!write(ready[1], "", 1);
		(void)poll(NULL, 0, 60000);
		_exit(0);
	}
	cr_assert_eq(read(ready[0], &byte, 1), 1);

	cr_assert_eq(proctree_read(&listed, getpid(), nobody), 0);
	cr_assert_eq(proctree_search(&searched, getpid(), nobody), 0);
	cr_assert(listed.count == 2 && searched.count == 2);
	cr_assert(searched.nodes[1].parent == 0 &&
		  searched.nodes[1].status.pid == listed.nodes[1].status.pid);

	cr_assert_eq(proctree_kill((pid_t[]){ child, 0 }, deadline_in(60000)), 0);
	cr_assert_eq(kill(child, 0), 0, "a spared child lives");
	cr_assert_eq(proctree_kill(nobody, deadline_in(60000)), 0);
	cr_assert_eq(kill(listed.nodes[1].status.pid, 0), -1);
}
