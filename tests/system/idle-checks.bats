#!/usr/bin/env bats
# bats file_tags=matrix,forky
# Checks with an interval, and those that run in the background while the node is idle.

load lib/common
load lib/drains

export NODE=n1

# It counts its runs, starts a process in a session of its own, and exits as /run/verdict says.
readonly DIAGNOSTIC='#!/bin/bash
trap "touch /run/tested/terminated; exit 1" TERM
echo >>/run/tested/runs
setsid env --ignore-signal=TERM /run/tested/burn infinity &
until [[ -s /run/tested/verdict ]]; do sleep 0.05; done
exit "$(cat /run/tested/verdict; rm /run/tested/verdict)"'

setup_file() {
	start_cluster --nodes n1 --conf HealthCheckProgram=/usr/local/sbin/tidynode-check \
		--conf HealthCheckInterval=3600
}

# diagnose KEYS [LINE]...: make the diagnostic an idle check.
diagnose() {
	wait_until is_at_rest
	on n1 sh -ec 'rm -rf /run/tested; mkdir /run/tested; ln -s /bin/sleep /run/tested/burn'
	put n1 /run/tested/diagnostic <<<"$DIAGNOSTIC"
	configure_also "command diag { run = {/bin/bash, /run/tested/diagnostic}" \
		"when = {idle}  timeout = 1h  $1 }" "${@:2}"
}

is_burning() {
	on n1 pgrep --exact burn >/dev/null
}

has_burned_for() {
	on n1 pgrep --exact --older "$1" burn >/dev/null
}

count_runs() {
	on n1 grep -c '' /run/tested/runs
}

# finish_with STATUS: let the diagnostic exit, and wait until its result is dealt with.
finish_with() {
	wait_until is_burning
	put n1 /run/tested/verdict <<<"$1"
	wait_until is_at_rest
}

@test "a check waits for its interval, but not to confirm a failure or to end a fault" {
	configure_also "$(fuse gpu 'interval = 1h')"
	run -0 check
	blow gpu
	run -0 check
	assert_line --regexp '^command gpu +deferred +due in .*; it passed .* ago: exit 0$'
	run -1 check --dry-run

	on n1 rm -r /run/tidynode/checks
	run -1 check
	run -1 check
	assert_drained "$GPU_FAULT"
	mend gpu
	run -0 check
	assert in_service
}

@test "slurmd starts an idle check, which outlives the health check and slurmd" {
	diagnose 'interval = 1h'
	slurm_daemon stop n1
	slurm_daemon start n1
	wait_until is_burning
	wait_until not on n1 pgrep --exact tidynode-check
	idle=$(on n1 pgrep --oldest --exact tidynode-idle)
	assert_equal "$(on n1 ps -o sid=,ni= "$idle" | xargs)" "$idle 0"
	slurm_daemon stop n1
	assert is_burning
	slurm_daemon start n1

	finish_with 0
	refute is_burning
	run -0 check
	assert_output --partial 'it passed'
	assert is_at_rest
	assert_equal "$(count_runs)" 1
}

@test "an idle check takes longer than the deadline, and outside the cgroup of its caller" {
	diagnose 'failures = 1' "deadline = $((4 * LAB_PATIENCE))s"
	group=$(on n1 sh -c 'ls -d /sys/fs/cgroup/freezer || echo /sys/fs/cgroup')/caller
	on n1 sh -ec "mkdir $group; echo 0 >$group/cgroup.procs; exec tidynode check"
	wait_until is_burning
	on n1 rmdir "$group"
	wait_until has_burned_for $((4 * LAB_PATIENCE))
	finish_with 0
	assert in_service
}

@test "a job starts only when the idle check is gone, which is then no failure and is due again" {
	diagnose 'interval = 1h  failures = 1' \
		'action clear { before = job  run = {/bin/sh, -c, "! pgrep --exact burn"} }'
	run -0 check
	wait_until is_burning
	job=$(start_job alice n1)
	assert exists n1 /run/tested/terminated
	run -0 check
	assert is_at_rest
	end_job "$job"
	assert in_service

	run -0 check
	finish_with 0
	assert_equal "$(count_runs)" 2
}

@test "an Epilog whose job had no Prolog waits for the idle check too" {
	diagnose '' 'action clear { after = job  run = {/bin/sh, -c, "! pgrep --exact burn"} }'
	run -0 check
	wait_until is_burning
	run_hook n1 epilog 9001 alice
}

@test "an idle check drains the node, keeps it so when it gives way, and resumes it by passing" {
	diagnose 'interval = 1h'
	for _ in first confirmed; do
		assert in_service
		run -0 check
		finish_with 3
	done
	assert_drained 'tidynode: command diag: expected exit 0, found exit 3'

	run -1 check
	wait_until is_burning
	run -1 check
	assert_output --regexp 'deferred +its fault stands; running for .*; it failed .* found exit 3'
	run -1 run_hook n1 prolog 9001 alice
	refute is_burning
	run run_hook n1 epilog 9001 alice
	run -1 check
	refute in_service
	finish_with 0
	assert in_service
}

@test "in report mode an idle check runs and gives way, but neither drains nor repairs" {
	diagnose 'failures = 1  repair = {/bin/touch, /run/tested/repaired}' 'mode = report'
	run -0 check --dry-run
	assert is_at_rest
	run -0 check
	finish_with 1
	assert_equal "$(last_event n1 '.checks[].verdict')" fault
	assert in_service
	refute exists n1 /run/tested/repaired

	run -0 check
	wait_until is_burning
	run_hook n1 prolog 9001 alice
	refute is_burning
	run_hook n1 epilog 9001 alice
}

@test "a change of the configuration stops an idle check, and the others then go first" {
	diagnose 'failures = 1'
	run -0 check
	wait_until is_burning
	put n1 /etc/tidynode/conf.d/z.conf <<<'file /missing { when = {idle}  failures = 1 }'
	wait_until is_at_rest
	refute is_burning
	assert in_service

	run -0 check
	wait_until not in_service
	finish_with 0
	assert_drained 'tidynode: file /missing: [^;]*'
}

@test "a job waits for an idle check's repair, and is refused if that is not proved" {
	local script='touch /tmp/repairing; until test -e /tmp/go; do sleep 0.05; done'
	configure_also "file /missing { when = {idle}  failures = 1  repair = {/bin/sh, -c, '$script'} }"
	run -0 check
	wait_until exists n1 /tmp/repairing
	run_hook n1 prolog 9001 alice 3>&- &
	wait_until on n1 sh -c 'ls /run/tidynode/jobs/9001.* 2>/dev/null'
	on n1 touch /tmp/go
	refute wait $!
	assert_drained 'tidynode: file /missing: .*, and its repair is not yet proved'
}

@test "a process that does not give way fails the next run, and not this one" {
	on n1 sh -ec 'mkdir -p /mnt/deaf; stuck-mount --unkillable /mnt/deaf'
	configure_also "command smi { run = {/bin/sh, -c, 'stat /mnt/deaf/x; true'}" \
		'when = {idle}  timeout = 1h  failures = 1 }'
	run -0 check
	wait_until count_stuck stat
	run_hook n1 prolog 9001 alice
	run_hook n1 epilog 9001 alice
	assert in_service
	run -0 check
	wait_until not in_service
	assert_drained 'tidynode: command smi: .* still stuck'
}

@test "a daemon that repairs an idle check stays" {
	configure_also 'process burn { when = {idle}  failures = 1' \
		"repair = {/bin/sh, -c, 'setsid -f /tmp/burn 1d; until pgrep -x burn; do :; done'} }"
	on n1 ln -s /bin/sleep /tmp/burn
	run -0 check
	wait_until is_at_rest
	assert_regex "$(last_event n1 '.problems[]')" '^process burn: repaired after'
	on n1 pkill --exact burn
}

@test "a forgotten drain is adopted only once the idle checks have passed too" {
	diagnose '' 'drain { adopt = yes }'
	drain_by_hand 'tidynode: command diag: expected exit 0, found exit 3'
	run check
	refute in_service
	finish_with 0
	run check
	assert in_service
	finish_with 0
}
