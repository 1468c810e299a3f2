#!/usr/bin/env bats
# bats file_tags=matrix
# Whatever fails in a hook, it says so, touches nothing live, forgets nothing and ends.
# FAULT_STRIDE=1, as in `make soak`, fails every call and allocation instead of a sample.

load lib/common
load lib/cleanup

setup_file() {
	start_cluster --nodes n1
}

teardown() {
	show_logs
	on n1 umount /run/tidynode 2>/dev/null || true
	resume_node n1 2>/dev/null || true
	leave_node_idle
}

# inject CASE call|allocation
inject() {
	configure_also 'drain { max_resumes = 1000 }'
	start_job bob n1
	run on n1 inject-faults "$1" "$2" "${FAULT_STRIDE:-7}"
	assert_success
	assert_output --regexp '^[1-9][0-9]+ faults$'
	echo "# $output" >&3
}

fill_run() {
	on n1 sh -ec 'cp -a /run/tidynode /root/state
		mount -t tmpfs -o size=256k,mode=700 tmpfs /run/tidynode
		cp -a /root/state/. /run/tidynode; rm -r /root/state
		! cat /dev/zero >/run/tidynode/filler 2>/dev/null'
}

@test "a failing system call in a Prolog" {
	inject prolog call
}

@test "a failing system call in the Epilog of a user's last job" {
	inject last call
}

@test "a failing system call in the Epilog of a user who has another job" {
	inject other call
}

@test "a failing allocation in a Prolog" {
	inject prolog allocation
}

@test "a failing allocation in the Epilog of a user's last job" {
	inject last allocation
}

@test "a failing allocation in the Epilog of a user who has another job" {
	inject other allocation
}

@test "with /run full a Prolog drains and says why, and a check lifts that when there is room" {
	run_job bob n1 true
	fill_run

	run -1 run_hook n1 prolog "$UNKNOWN_JOB" alice
	assert_regex "$(node_reason n1)" "job $UNKNOWN_JOB .*/run/tidynode: No space left"
	run on n1 tidynode check
	assert node_is n1 drained

	on n1 rm /run/tidynode/filler
	on n1 tidynode check
	wait_until node_is n1 idle
}

@test "with /run full an Epilog still cleans up, and spares a live job" {
	start_job bob n1
	run_hook n1 prolog "$UNKNOWN_JOB" alice
	leave_mess alice work "/scratch/alice/job_$UNKNOWN_JOB"
	leave_mess bob live
	fill_run

	run -0 run_hook n1 epilog "$UNKNOWN_JOB" alice
	assert_output --partial 'No space left'
	assert_mess gone work "/scratch/alice/job_$UNKNOWN_JOB"
	assert_mess intact live
}

@test "in report mode a job that could not be recorded is still protected" {
	run_job bob n1 true
	configure_also 'mode = report'
	fill_run
	allocate alice n1
	on n1 rm /run/tidynode/filler
	configure_also
	leave_mess alice work

	run_hook n1 prolog "$UNKNOWN_JOB" alice
	run_hook n1 epilog "$UNKNOWN_JOB" alice
	assert_mess intact work
}

@test "a job whose record is damaged still counts, until its Epilog" {
	job=$(start_job bob n1)
	on n1 sh -c 'truncate --size 30 /run/tidynode/jobs/*'
	leave_mess bob live

	run_hook n1 epilog "$UNKNOWN_JOB" bob
	assert_mess intact live
	end_job "$job"
	assert_mess gone live
	assert_equal "$(on n1 ls /run/tidynode/jobs)" ''
}
