#include "evict/mpirun/layout.h"

#include <criterion/criterion.h>
#include <string.h>

/* HOSTS has a letter for each slot. The result has each slot's daemon as a digit. */
static struct layout layout;
static const char *plan(const char *hosts, enum obstacle obstacle, enum mpi_kind kind)
{
	static struct place places[10];
	static char daemons[11];

	layout = (struct layout){ .places = places, .count = (int)strlen(hosts) };
	for (int slot = 0; slot < layout.count; slot++) {
		/* Any slot of a host may be the first to report. Here the last one is. */
		int first = (int)(strrchr(hosts, hosts[slot]) - hosts);

		places[slot] = (struct place){
			.ranks = slot + 1,
			.first_on_host = first,
			.obstacle = slot == first ? OBSTACLE_NONE : obstacle,
		};
	}
	layout_plan(&layout, kind, false);
	for (int slot = 0; slot < layout.count; slot++)
		daemons[slot] = (char)('0' + places[slot].daemon);
	daemons[layout.count] = '\0';
	return daemons;
}

Test(mpirun_layout, the_lowest_slot_of_a_host_runs_its_daemon)
{
	cr_assert_str_eq(plan("abbcca", OBSTACLE_NONE, MPI_OPEN_MPI_5), "011330");
	cr_assert_eq(layout.obstacle, OBSTACLE_NONE);
	cr_assert_eq(layout.hosts, 3);
	cr_assert_eq(layout.places[0].daemon_ranks, 1 + 6);
	cr_assert(layout.interleaved);
}

Test(mpirun_layout, ranks_are_numbered_slot_by_slot)
{
	(void)plan("aba", OBSTACLE_NONE, MPI_OPEN_MPI_4);
	cr_assert_eq(layout.places[1].first_rank, 1);
	cr_assert_eq(layout.places[2].first_rank, 3);
	cr_assert_eq(layout.ranks, 6);
}

Test(mpirun_layout, mpich_joins_only_slots_in_a_row)
{
	cr_assert_str_eq(plan("abbaa", OBSTACLE_NONE, MPI_MPICH), "01133");
	cr_assert_eq(layout.obstacle, OBSTACLE_ORDER);
	cr_assert_eq(layout.obstructed_slot, 3);
}

Test(mpirun_layout, a_private_dev_shm_parts_the_slots_of_mpich_alone)
{
	cr_assert_str_eq(plan("aaab", OBSTACLE_DEV_SHM, MPI_OPEN_MPI_6), "0003");
	cr_assert_str_eq(plan("aaab", OBSTACLE_DEV_SHM, MPI_MPICH), "0123");
	cr_assert_eq(layout.obstacle, OBSTACLE_DEV_SHM);
}

Test(mpirun_layout, slots_with_their_own_namespaces_do_not_share_with_each_other_either)
{
	cr_assert_str_eq(plan("aaa", OBSTACLE_NAMESPACES, MPI_OPEN_MPI_4), "012");
}
