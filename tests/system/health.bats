#!/usr/bin/env bats
# bats file_tags=host,forky
# Slurm starts tidynode-check every two seconds. At one second, it would find no time to ping a
# node that has been resumed, which then gets neither jobs nor checks.

load lib/common
load lib/drains

export NODE=n1

setup_file() {
	start_cluster --nodes 'n1=gpu7.example.org n2' --conf RebootProgram=/bin/true \
		--conf HealthCheckProgram=/usr/local/sbin/tidynode-check --conf HealthCheckInterval=2 \
		--conf SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1
}

has_reason() {
	[[ $(node_reason n1) =~ $1 ]]
}

has_flag() {
	[[ $(node_flags) =~ $1 ]]
}

fail_gpu() {
	configure_also "$(fuse gpu)"
	blow gpu
	wait_until has_reason "$GPU_FAULT"
	wait_until not in_service
}

# Until the run that saw it mended has ended.
mend_gpu() {
	mend gpu
	wait_until not exists n1 '/var/lib/tidynode/faults/check.command.gpu'
	wait_until is_at_rest
}

@test "a check fails and then passes: the node is drained, and then runs jobs again" {
	fail_gpu
	assert_drained "$GPU_FAULT"

	mend gpu
	wait_until in_service
	run_job alice n1 true
	wait_until is_at_rest
	run on n1 tidynode history
	assert_line --regexp " check +drained +$GPU_FAULT\$"
	assert_line --regexp " check +resumed +$GPU_FAULT\$"
}

@test "an administrator's drain from before ours stays, with their text" {
	drain_by_hand 'bad DIMM'
	fail_gpu
	assert_drained "bad DIMM; $GPU_FAULT"
	mend_gpu
	assert_drained 'bad DIMM'
}

@test "an administrator's drain from after ours stays, with their text" {
	fail_gpu
	drain_by_hand 'bad DIMM'
	mend_gpu
	assert_drained 'bad DIMM'
}

@test "no resume is sent while a reboot is pending" {
	start_job alice n1
	fail_gpu
	on ctl scontrol reboot asap n1

	mend_gpu
	flags=$(node_flags)
	on ctl scontrol cancel_reboot n1
	assert_regex "$flags" 'DRAIN.*REBOOT_REQUESTED'
}

@test "a node that is reserved or in maintenance is drained" {
	for flag in IGNORE_JOBS MAINT; do
		on ctl scontrol create reservation ReservationName=r StartTime=now Duration=60 \
			Users=root Nodes=n1 Flags=$flag
		wait_until has_flag 'RESERVED|MAINT'
		fail_gpu
		mend_gpu
		on ctl scontrol delete ReservationName=r
		assert in_service
	done
}

@test "a node that is planned for a job is drained" {
	start_job bob n2 '' --time 10 --exclusive
	submit alice --nodes 2 --time 10 --wrap true
	wait_until has_flag PLANNED
	fail_gpu
}

@test "stale and silent mounts fail by name, other checks finish, and probes do not pile up" {
	on n1 bash -e <<-'EOF'
		mkdir -p /mnt/{stale,silent,deaf}
		kill "$(stuck-mount /mnt/stale)"
		stuck-mount /mnt/silent
		stuck-mount --unkillable /mnt/deaf >/run/deaf.pid
	EOF
	wait_until not on n1 stat /mnt/stale
	blow gpu
	configure_also "mount '/mnt/deaf' { timeout = $((2 * LAB_PATIENCE))s }" "$(fuse gpu)" \
		"mount '/mnt/stale' {}" "mount '/mnt/silent' { timeout = 100ms }"

	wait_until has_reason 'mount /mnt/deaf: [^;]*still stuck'
	assert has_reason 'mount /mnt/stale: [^;]*not connected'
	assert has_reason 'mount /mnt/silent: expected an answer within 100ms, found none'
	assert has_reason 'command gpu: '

	on n1 bash -c 'for _ in {1..10}; do tidynode-check & done; wait'
	assert_equal "$(count_stuck tidynode)" 1

	unhang
	wait_until has_reason 'mount /mnt/deaf: [^;]*not connected'
}

@test "when a stuck process ends, the owed cleanup is done and the node resumes" {
	job=$(start_job alice n1)
	hang alice stat
	end_job "$job"
	assert_drained "tidynode: job $job left pid .*"

	on n1 bash -c 'tidynode-check; true'
	refute in_service
	slurm_daemon freeze n1
	wait_until is_at_rest
	as alice n1 touch /tmp/written-late
	unhang
	slurm_daemon thaw n1

	wait_until in_service
	refute exists n1 /tmp/written-late
}

@test "a job whose Epilog never ran is cleaned up after, and a live one is not" {
	start_job bob n1 'touch /tmp/bobs'
	as alice n1 touch /tmp/alices
	run_hook n1 prolog 9001 alice

	wait_until not exists n1 /tmp/alices
	refute exists n1 /scratch/alice/job_9001
	assert exists n1 /tmp/bobs
}
