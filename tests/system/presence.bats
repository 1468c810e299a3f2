#!/usr/bin/env bats
# bats file_tags=host,debian13,forky
# Nothing of a user's goes while they are on the node, and all of it once they have left.
# The links to this file run it where Slurm shows less of its jobs.

load lib/common
load lib/cleanup

setup_file() {
	local options=(--nodes n1)
	[[ ${BATS_TEST_FILENAME##*/} != *linuxproc* ]] || options+=(--proctrack linuxproc)
	[[ ${BATS_TEST_FILENAME##*/} != *no-flags* ]] || options+=(--prolog-flags '')
	start_cluster "${options[@]}"
}

# A job of alice's ends while her job OTHER is here. Then OTHER ends.
assert_kept_for() {
	local other=$1 first=${2:-$(start_job alice n1)}
	leave_mess alice work
	end_job "$first"
	assert_mess intact work
	refute exists n1 "/scratch/alice/job_$first"

	cancel_job "$other"
	assert_mess gone work
}

@test "the first of a user's two jobs takes nothing from the second" {
	first=$(queue_job alice n1)
	second=$(start_job alice n1 'mess make second /scratch/alice/job_$SLURM_JOB_ID')
	wait_for_start "$first"

	end_job "$first"
	assert_mess intact second "/scratch/alice/job_$second"
	assert_scope "$first" user skipped "$second"

	end_job "$second"
	assert_mess gone second "/scratch/alice/job_$second"
}

@test "a suspended job counts" {
	other=$(start_job alice n1)
	on ctl scontrol suspend "$other"
	assert_kept_for "$other"
}

@test "a job that is still in its Prolog counts" {
	first=$(start_job alice n1)
	leave_mess alice work
	configure_also "action 'gate' { before = job  run = {'/usr/local/bin/gate'}  timeout = 10min }"
	second=$(queue_job alice n1)
	wait_until test -e "$LAB/shared/gate.reached"

	end_job "$first"
	assert_mess intact work

	touch "$LAB/shared/gate.open"
	wait_for_start "$second"
	end_job "$second"
	assert_mess gone work
}

@test "an allocation that is between steps counts" {
	other=$(allocate alice n1)
	as alice ctl srun --jobid "$other" true
	assert_kept_for "$other"
}

@test "an allocation that has never run a step counts" {
	other=$(allocate alice n1)
	assert_kept_for "$other"
}

@test "a job that is older than tidynode counts" {
	other=$(with_hook_replaced prolog start_job alice n1 <<<'#!/bin/sh')
	assert_kept_for "$other"
}

@test "another user's job does not put off the cleanup, and loses nothing by it" {
	bystander=$(queue_job bob n1 'mess make bystander')
	job=$(start_job alice n1)
	wait_for_start "$bystander"
	leave_mess alice work

	end_job "$job"

	assert_mess gone work
	assert_mess intact bystander
}

@test "a user is cleaned up after when their last eight jobs end together" {
	jobs=()
	for _ in {1..8}; do
		jobs+=("$(queue_job alice n1)")
	done
	for job in "${jobs[@]}"; do
		wait_for_start "$job"
	done
	leave_mess alice work

	end_job "${jobs[@]}"

	assert_mess gone work
}

@test "a job that starts while its owner's processes are being ended loses nothing" {
	configure_also 'processes { grace = 15s }'
	spawn alice n1 bash -c 'trap "echo >~/signalled" TERM; touch /tmp/up; while :; do sleep 1; done'
	wait_until exists n1 /tmp/up
	rm -f "$LAB/home/alice/signalled"
	spawn root n1 hook epilog "$UNKNOWN_JOB" alice
	wait_until test -e "$LAB/home/alice/signalled"

	start_job alice n1 'mess make new'
	wait_until background_work_is_done

	assert_mess intact new
}

@test "a job that starts while its owner's files are being swept loses nothing" {
	fill alice /tmp/old
	spawn root n1 slowly hook epilog "$UNKNOWN_JOB" alice
	wait_until is_half_swept /tmp/old

	job=$(start_job alice n1 'mkdir -p /tmp/old; mess make new /tmp/old')
	wait_until background_work_is_done
	assert_mess intact new /tmp/old

	end_job "$job"
	refute exists n1 /tmp/old
}

@test "with the controller silent, a user who may be here keeps everything until it answers" {
	leave_mess alice work

	end_job_without_controller freeze thaw
	assert_mess intact work
	assert_scope "$UNKNOWN_JOB" user owed controller

	settle_debts
	assert_mess gone work
}

@test "the idle scope waits for the last job on the node" {
	configure_also 'idle { drop_caches = yes }' \
		"action 'mark' { after = idle  run = {'/usr/bin/mkdir', '/tmp/idle'} }"
	on n1 truncate --size 0 /proc/sys/vm/drop_caches
	other=$(allocate bob n1)

	job=$(run_job alice n1 true)
	assert_regex "$(hook_event n1 epilog "$job" .scopes.idle.why)" "job $other is still on the node"
	refute on n1 test -s /proc/sys/vm/drop_caches
	refute exists n1 /tmp/idle

	cancel_job "$other"
	assert_equal "$(on n1 cat /proc/sys/vm/drop_caches)" 3
	assert exists n1 /tmp/idle
}

@test "old files go, unless their owner is here or has only just unpacked them" {
	max_age=$((6 * LAB_PATIENCE))
	configure_also "sweep '/tmp' { max_age = ${max_age}s }"
	for user in root alice bob carol; do
		as "$user" n1 touch "/tmp/$user"
	done
	old_at=$((SECONDS + max_age + 2))
	allocate alice n1
	spawn carol n1 sleep infinity
	as dave n1 sh -c 'touch -d 2001-01-01 unpacked && tar -cf old.tar unpacked'
	wait_until eval "((SECONDS >= $old_at))"

	on n1 sh -c "tar -C /tmp -xf ~dave/old.tar && hook epilog $UNKNOWN_JOB heidi"
	wait_until background_work_is_done

	assert_equal "$(on n1 ls /tmp | xargs)" 'alice carol root unpacked'
}
