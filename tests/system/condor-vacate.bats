#!/usr/bin/env bats
# bats file_tags=debian13,forky
# However HTCondor vacates an MPI job, it ends with the undisturbed result.

load lib/common
load lib/condor

setup_file() {
	start_pool
}

@test "condor_vacate_job, with one rank ten times slower to save" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		submit_paused '-- slow 2'
		as alice cm condor_vacate_job "$CLUSTER"
		assert_saved_and_resumed
	done
}

@test "a worker's host is vacated" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		submit_paused ''
		on cm condor_vacate "$(worker_host).lab"
		assert_saved_and_resumed
	done
}

@test "slot 0's host is vacated" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		submit_paused ''
		on cm condor_vacate "$(host_of 0).lab"
		assert_saved_and_resumed
	done
}
