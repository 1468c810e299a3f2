#!/usr/bin/env bats
# bats file_tags=debian13,forky
# tidynode-evict on a real HTCondor pool, submitted as docs/eviction.md says.

load lib/common
load lib/evict

setup_file() {
	start_lab
	"$CHECKOUT/tests/lab/condor" start
}

setup() {
	enter_work_folder
	export MACHINE=cm
}

teardown() {
	leave_work_folder
	here condor_rm -all &>/dev/null || true
}

# submit_savers [SUBMIT_LINE]...: node N of attempt A runs the saver rN.A; a rerun ends at once.
submit_savers() {
	echo 'exec saver "r${_CONDOR_PROCNO:-0}.$TIDYNODE_RESTART_COUNT"' >script
	echo 0 | tee r{0,1,2}.1.end
	printf '%s\n' 'executable = /usr/local/bin/tidynode-evict' 'transfer_executable = false' \
		'arguments = --lock-dir . /bin/sh script' 'environment = PATH=/usr/local/bin' \
		'should_transfer_files = NO' 'log = job.log' 'error = job.out' \
		'on_exit_remove = (ExitCode =!= 85)' "$@" queue | here condor_submit -
}

assert_rerun_completes() {
	wait_until -t 120 grep -q 'Normal termination (return value 0)' job.log
	assert test -e r0.1.log
	assert_equal "$(find . -name '*tidynode*')" ''
}

@test "a job that is vacated saves once, and is rerun" {
	submit_savers
	wait_until -t 120 grep -qs ready r0.0.log

	here condor_vacate_job -all

	assert_rerun_completes
	assert_signals r0.0 1
}

@test "the nodes of a parallel job form a gang, and a request reruns it" {
	submit_savers 'universe = parallel' 'machine_count = 3'
	for rank in 0 1 2; do
		wait_until -t 120 grep -qs ready "r$rank.0.log"
	done
	wait_until sh -c 'grep -qs "^assembled 1" tidynode-condor-*/leader'

	here tidynode-evict --request .

	assert_rerun_completes
	for rank in 0 1 2; do
		assert_signals "r$rank.0" 1
		assert grep -qx saved "r$rank.0.log"
	done
}
