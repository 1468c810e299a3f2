/* What tidynode-mpirun makes of its command line, and of what MPI and HTCondor say. */
#include <criterion/criterion.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "evict/mpirun/abort.h"
#include "evict/mpirun/allocation.h"
#include "evict/mpirun/installation.h"
#include "evict/mpirun/rank.h"
#include "sys/scope.h"

Test(mpirun_options, takes_options_on_both_sides_of_the_executable)
{
	char *argv[] = { "condor_mpirun", "-vk", "app", "--stdout", "f", "--", "-d", "", NULL };
	struct evict_options options;

	cr_assert_eq(evict_options_parse(&options, PROGRAM_MPIRUN, ARRAY_SIZE(argv) - 1, argv), 0);
	cr_assert(options.keep_logs && options.verbose && !options.debug);
	cr_assert_str_eq(options.stdout_path, "f");
	cr_assert_str_eq(options.command[0], "app");
	cr_assert_str_eq(options.command[1], "-d");
	cr_assert_str_empty(options.command[2]);
	cr_assert_null(options.command[3]);
	evict_options_free(&options);
}

Test(mpirun_installation, is_known_by_its_version)
{
	cr_assert_eq(installation_kind("mpirun (Open MPI) 4.1.4\n"), MPI_OPEN_MPI_4);
	cr_assert_eq(installation_kind("mpirun.openmpi (OpenRTE) 4.1.4\n"), MPI_OPEN_MPI_4);
	cr_assert_eq(installation_kind("a warning\nmpirun (Open MPI) 5.0.7\n"), MPI_OPEN_MPI_5);
	cr_assert_eq(installation_kind("mpirun (Open MPI) 6.0.0rc2\n"), MPI_OPEN_MPI_6);
	cr_assert_eq(installation_kind("HYDRA build details:\n"), MPI_MPICH);
}

Test(mpirun_installation, is_unknown_if_too_old_or_silent)
{
	cr_assert_eq(installation_kind("mpirun (Open MPI) 1.10.7\n"), MPI_UNKNOWN);
	cr_assert_eq(installation_kind(""), MPI_UNKNOWN);
}

Test(mpirun_htcondor, knows_which_on_exit_remove_gives_a_rerun)
{
	cr_assert(htcondor_reruns("(ExitCode =!= 143)", 143));
	cr_assert(htcondor_reruns("(ExitBySignal == True) || (exitcode != 143)", 143));
	cr_assert(htcondor_reruns("ExitBySignal == false && ExitCode == 0", 143));
	cr_assert_not(htcondor_reruns("ExitCode =!= 85", 143));
	cr_assert_not(htcondor_reruns("ExitCode =!= 1430", 143));
	cr_assert_not(htcondor_reruns("true", 143));
	cr_assert_not(htcondor_reruns("", 143));
}

/* Fed one byte at a time. */
static int aborting_rank_in(const char *text)
{
	struct stderr_relay relay = { .aborting_rank = -1 };

	for (; *text; text++)
		stderr_relay_scan(&relay, text, 1);
	return relay.aborting_rank;
}

Test(mpirun_stderr_relay, finds_the_first_rank_that_aborted)
{
	cr_assert_eq(aborting_rank_in("--\nMPI_ABORT was invoked on rank 12 in communicator\n"
				      "MPI_ABORT was invoked on rank 3 in communicator\n"),
		     12);
	cr_assert_eq(aborting_rank_in("application called MPI_Abort(comm=0x84, 7) - process 2\n"),
		     2);
	cr_assert_eq(aborting_rank_in("solve(3) - process 2\n"), -1);
	cr_assert_eq(aborting_rank_in("MPI_ABORT was invoked on rank 99999999999\n"), -1);
}

Test(mpirun_rank, is_not_blamed_for_what_mpi_does_to_survivors)
{
	cr_assert_eq(rank_ending_kind(W_EXITCODE(0, SIGTERM)), MESSAGE_SECONDARY_FAILURE);
	cr_assert_eq(rank_ending_kind(W_EXITCODE(14, 0)), MESSAGE_SECONDARY_FAILURE);
	cr_assert_eq(rank_ending_kind(W_EXITCODE(16, 0)), MESSAGE_SECONDARY_FAILURE);
	cr_assert_eq(rank_ending_kind(W_EXITCODE(0, SIGKILL)), MESSAGE_PRIMARY_FAILURE);
	cr_assert_eq(rank_ending_kind(W_EXITCODE(3, 0)), MESSAGE_PRIMARY_FAILURE);
}
