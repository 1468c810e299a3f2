#!/usr/bin/env bats
# bats file_tags=forky
# MPI jobs in a real HTCondor pool that cannot save.

load lib/common
load lib/condor

# A pool for each test, as a host that has been killed does not rejoin.
setup() {
	start_pool 'KILLING_TIMEOUT = 10'
}

teardown() {
	show_pool_files
	stop_lab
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

# kill_a_host MPI
kill_a_host() {
	new_job "$1"
	submit_paused '--heartbeat-timeout 5'
	local host
	host=$(worker_host)
	stop_machine "$host"
	forget_host "$host"
	# Back without HTCondor, it refuses the schedd, which would otherwise call for a minute.
	start_machine "$host"
	assert_completes_with 0
	assert_equal "$(grep ^result mpi.out)" "$UNDISTURBED"
	assert_nothing_left n1 n2 n3
}

@test "a host is killed outright under Open MPI" {
	kill_a_host openmpi
}

@test "a host is killed outright under MPICH" {
	kill_a_host mpich
}
