#!/usr/bin/env bats
# bats file_tags=debian13,forky
# MPI jobs in a real HTCondor pool.
# shellcheck disable=SC2016

load lib/common
load lib/condor

setup_file() {
	start_pool
}

@test "an undisturbed job gives plain mpirun's result, with no warning" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		submit_mix ''
		assert_completes_with 0
		assert_equal "$(<mpi.out)" "$UNDISTURBED"
		run cat slot?.err
		assert_output --regexp '^[^;]* have 24s to save; HTCondor allows 30s$'
		assert_nothing_left n1 n2 n3
	done
}

# The slots of each host, in the form of `sharers`.
slots_by_host() {
	local slot
	for slot in 0 1 2 3; do
		echo "$(host_of "$slot") $slot"
	done | awk '{ on[$1] = on[$1] " " $2 } END { for (host in on) print substr(on[host], 2) }' |
		sort | paste -sd ,
}

@test "at HTCondor's defaults, Open MPI's ranks on a host share memory from their own slots" {
	new_job
	script placed <<<'echo "$TIDYNODE_RANK $_CONDOR_PROCNO $(stat -c %d /dev/shm)" >>places; exec ./mix share'
	submit_mix '' 'arguments = "--verbose -s mpi.out placed"'
	assert_completes_with 0
	assert_equal "$(sharers mpi.out)" "$(slots_by_host)"
	assert_equal "$(cut -d ' ' -f 1,2 places | sort | xargs)" '0 0 1 1 2 2 3 3'
	assert_equal "$(cut -d ' ' -f 3 places | sort -u | wc -l)" 4
	assert_nothing_left n1 n2 n3
}

@test "hold and release" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		submit_paused ''
		as alice cm condor_hold "$CLUSTER"
		wait_until has job.log 'Job was held'
		wait_until has slot0.out 'exiting with code 143'
		as alice cm condor_release "$CLUSTER"
		assert_saved_and_resumed
	done
}

is_gone() {
	[[ -z $(leftovers n1 n2 n3)$(on cm condor_q -allusers -af ClusterId) ]]
}

@test "condor_rm leaves nothing" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		submit_paused ''
		as alice cm condor_rm "$CLUSTER"
		wait_until is_gone
		assert has slot0.out 'exiting with code 143'
		refute has mpi.out ^result
		assert_equal "$(find . -name '*tidynode*')" ''
	done
}

@test "with files transferred instead of shared, the job says what to change" {
	new_job
	submit_mix '' 'should_transfer_files = YES' 'transfer_input_files = mix'
	assert_completes_with 126
	assert has slot0.err 'no shared folder.*should_transfer_files = NO'
}
