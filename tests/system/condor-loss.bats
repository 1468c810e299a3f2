#!/usr/bin/env bats
# bats file_tags=debian13
# MPI jobs in a real HTCondor pool that cannot save.

load lib/common
load lib/condor

setup_file() {
	start_pool 'KILLING_TIMEOUT = 10'
}

@test "a save that hangs is ended before HTCondor's SIGKILL, and the job is rerun" {
	new_job
	submit_paused '--keep-logs -- stuck 1' 'on_exit_remove = true'
	assert has slot0.err 'HTCondor allows 10s'
	assert has slot0.err 'put "on_exit_remove = '
	as alice cm condor_vacate_job "$CLUSTER"
	wait_until test -e state.0 -a -e state.1 -a -e state.2 -a -e state.3
	rm state.*
	assert_completes_with 0
	assert_equal "$(grep ^result mpi.out)" "$UNDISTURBED"
	assert grep 'save timed out' cluster"$CLUSTER".proc0.subproc0.*.log/slot0.err
}

@test "a host is killed outright" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		submit_paused '--heartbeat-timeout 5' 'job_lease_duration = 20'
		host=$(worker_host)
		stop_machine "$host"
		"$CHECKOUT/tests/lab/condor" boot "$host"
		assert_completes_with 0
		assert_equal "$(grep ^result mpi.out)" "$UNDISTURBED"
		assert_nothing_left n1 n2 n3
	done
}
