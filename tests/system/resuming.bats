#!/usr/bin/env bats
# bats file_tags=host,forky
# A drain is lifted by whoever set it, and by nobody else.

load lib/common
load lib/drains

export NODE=n1

setup_file() {
	# With the lab's ReturnToService, a node is down only until its slurmd next speaks.
	start_cluster --nodes n1 --prolog-flags Alloc --conf ReturnToService=0 \
		--conf 'PartitionName=secret Nodes=n1 Hidden=YES'
}

# fail_once [LINE]...: drain the node for a check that then passes again.
fail_once() {
	configure_also "$(fuse gpu)" "$@"
	blow gpu
	run -1 check
	mend gpu
}

assert_check_calls_nobody() {
	on n1 strace -f -e trace=connect -o /run/trace tidynode check || true
	assert on n1 grep -q exited /run/trace
	refute on n1 grep AF_INET /run/trace
}

@test "the reason follows the faults, and the drain goes with the last of them" {
	configure_also "$(fuse gpu)" "$(fuse disk)"
	blow gpu
	run -1 check
	assert_drained "$GPU_FAULT"

	blow disk
	run -1 check
	assert_drained "$GPU_FAULT; command disk: [^;]*"

	mend gpu
	run -1 check
	assert_drained 'tidynode: command disk: [^;]*'

	mend disk
	run -0 check
	assert in_service
	assert_check_calls_nobody
}

@test "text that an administrator adds to ours keeps the node out, also after another fault" {
	fail_once
	drain_by_hand "$GPU_FAULT; ticket 5"
	run -0 check
	assert_drained "$GPU_FAULT; ticket 5"
	assert_check_calls_nobody

	fail_once
	run -0 check
	assert_drained 'ticket 5'
}

@test "the reason of an earlier drain is not taken up again" {
	drain_by_hand 'bad DIMM'
	resume_node n1
	fail_once
	assert_drained "$GPU_FAULT"
}

@test "a node that is resumed by hand while the fault stands is drained again" {
	fail_once
	blow gpu
	resume_node n1
	run -1 check
	assert_drained "$GPU_FAULT"
}

@test "a node that is down is not resumed" {
	fail_once
	on ctl scontrol update NodeName=n1 State=DOWN "Reason=$GPU_FAULT"
	run -0 check
	assert_regex "$(node_flags)" 'DOWN.*DRAIN'
}

@test "state = fail is never lifted" {
	fail_once 'drain { state = fail }'
	run -0 check
	assert_regex "$(node_flags)" FAIL
	assert_regex "$(node_reason n1)" 'recovered, but state fail is never lifted; was: command gpu'
}

@test "a node that keeps failing and recovering stays drained after max_resumes" {
	for _ in 1 2; do
		fail_once 'drain { max_resumes = 2 }'
		run -0 check
		assert in_service
	done

	fail_once 'drain { max_resumes = 2 }'
	run -0 check
	assert_drained 'tidynode: recovered, but max_resumes .*; was: command gpu: .*'
	assert_check_calls_nobody

	# As a day later, when those resumes no longer count.
	fail_once 'drain { max_resumes = 9 }'
	run -0 check
	assert_drained 'tidynode: recovered, but max_resumes .*'

	resume_node n1
	fail_once 'drain { max_resumes = 9 }'
	run -0 check
	assert in_service
}

@test "a fault goes when its check is taken out of the configuration" {
	fail_once
	configure_also
	run -0 check
	assert in_service
}

@test "a dry run and report mode neither drain nor resume" {
	configure_also "$(fuse gpu)"
	blow gpu
	run -1 check --dry-run
	assert_output --partial "would be drained: $GPU_FAULT"
	configure_also "$(fuse gpu)" 'mode = report'
	run -1 check
	assert in_service

	fail_once
	run -0 check --dry-run
	assert_output --partial 'would be resumed'
	assert_drained "$GPU_FAULT"
}

@test "a dry run leaves a job whose Epilog never ran as it is" {
	run_hook n1 prolog 9001 alice
	run -0 check --dry-run
	assert_line 'Jobs that ended without an Epilog: 1'
	assert exists n1 /scratch/alice/job_9001
}

@test "an allocation that shows no life is kept while the controller has it, even if hidden" {
	job=$(as alice ctl salloc --no-shell --partition secret 2>&1 | grep -oP 'Granted.* \K\d+')
	wait_until exists n1 "/scratch/alice/job_$job"
	wait_until is_at_rest
	run -0 check
	assert exists n1 "/scratch/alice/job_$job"
	cancel_job "$job"
}
