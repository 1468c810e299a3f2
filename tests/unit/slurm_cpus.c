#include <criterion/criterion.h>

#include "slurm/cpus.h"

static void expect_cpus(const char *text, unsigned usable, unsigned per_core)
{
	auto_slurmconf struct slurmconf conf = { 0 };

	cr_assert_eq(slurmconf_parse(&conf, text), 0);
	struct node_cpus cpus = cpus_of_node(&conf, "n2");
	cr_expect(cpus.usable == usable && cpus.per_core == per_core, "%s gave %u and %u", text,
		  cpus.usable, cpus.per_core);
}

Test(slurm_cpus, a_node_has_the_cpus_that_slurm_conf_gives_it)
{
	expect_cpus("NodeName=n1 CPUs=2\nNodeName=n[2-3] cpus=8\nNodeName=n4 CPUs=3", 8, 1);
	expect_cpus("NodeName=n2", 1, 1);
	expect_cpus("NodeName=DEFAULT Sockets=2 CoresPerSocket=4\nNodeName=n2 ThreadsPerCore=2", 16,
		    2);
	expect_cpus("NodeName=n2 Boards=2 SocketsPerBoard=2 CoresPerSocket=4", 16, 1);
	expect_cpus("NodeName=n2 CPUs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2", 8, 1);
	expect_cpus("NodeName=n2 CPUs=16 ThreadsPerCore=2 CoreSpecCount=1", 14, 2);
	expect_cpus("NodeName=n2 CPUs=16 CpuSpecList=3", 0, 0);
	expect_cpus("NodeName=n1 CPUs=16", 0, 0);
}

Test(slurm_cpus, a_job_has_the_count_at_the_place_of_the_node)
{
	static const char nodes[] = "fat,n[08-10,12],r1n[1-2]";
	static const char counts[] = "96,8(x3),4,2,1";

	cr_expect_eq(cpus_of_job(counts, nodes, "fat"), 96);
	cr_expect_eq(cpus_of_job(counts, nodes, "n10"), 8);
	cr_expect_eq(cpus_of_job(counts, nodes, "n12"), 4);
	cr_expect_eq(cpus_of_job(counts, nodes, "r1n2"), 1);
	cr_expect_eq(cpus_of_job(counts, nodes, "n8"), 0);
	cr_expect_eq(cpus_of_job("8(x2)", "", "n1"), 8);
	cr_expect_eq(cpus_of_job("8,4", "n[1-3]", "n3"), 0);
	cr_expect_eq(cpus_of_job("8,4", "n[1", "n2"), 0);
	cr_expect_eq(cpus_of_job("", "", "n1"), 0);
}

Test(slurm_cpus, one_thread_of_every_core_fills_the_node)
{
	struct node_cpus node = { .usable = 8, .per_core = 2 };

	cr_expect(cpus_fill_node(4, 1, node));
	cr_expect_not(cpus_fill_node(3, 1, node));
	cr_expect_not(cpus_fill_node(4, 0xfffe, node)); /* Slurm's "not given" */
	cr_expect_not(cpus_fill_node(4, 1, (struct node_cpus){ 0 }));
}
