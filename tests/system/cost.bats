#!/usr/bin/env bats
# bats file_tags=matrix
# An Epilog does not pay for what others have left. Its system calls are counted, not timed.

load lib/common
load lib/cleanup

setup_file() {
	start_cluster --nodes n1
}

# epilog_calls CALLS: run both hooks of a job of alice's, and print the Epilog's
# CALLS. Those of its workers are included, and those of its background processes are not.
epilog_calls() {
	run_hook n1 prolog "$UNKNOWN_JOB" alice
	on n1 strace --follow-forks --output /var/log/strace --trace "$1,setsid" \
		hook epilog "$UNKNOWN_JOB" alice
	sed '/ setsid(/Q' "$LAB/n1/var/log/strace"
}

# A tree of bob's that is too large to be searched at once, with one file of alice's in it.
hide_file_in_large_tree() {
	as bob n1 sh -ec 'mkdir /tmp/bobs; cd /tmp/bobs; litter files 1500 1500; chmod 777 . *'
	as alice n1 sh -ec 'cd /tmp/bobs/*; touch hidden'
}

is_hidden_file_there() {
	[[ $(on n1 find /tmp/bobs -name hidden) ]]
}

owed_names() {
	on n1 ls /var/lib/tidynode/owed | xargs
}

# The search cannot start while somebody has its lock. Prints that process's pid.
hold_up_search() {
	local pid
	on n1 mkdir -p -m 700 /run/tidynode /run/tidynode/locks
	pid=$(spawn root n1 python3 -Sc "import fcntl, os
fcntl.lockf(lock := open('/run/tidynode/locks/search.$(uid_of alice)', 'w'), fcntl.LOCK_EX)
os.set_inheritable(lock.fileno(), True); os.execvp('sleep', ['sleep', '1d'])")
	wait_until on n1 grep -qx sleep "/proc/$pid/comm"
	echo "$pid"
}

let_search_start() {
	on n1 kill "$1"
	wait_until not is_alive n1 "$1"
}

@test "another user's large tree is searched in the background, and no action runs again" {
	configure_also "action 'note' { after = user  run = {'/bin/sh', '-c', 'echo >>/run/ran'} }"
	hide_file_in_large_tree
	as alice n1 touch /tmp/own

	calls=$(epilog_calls statx)
	assert test "$(wc -l <<<"$calls")" -lt 100
	assert_regex "$calls" '"own"'
	assert_equal "$(hook_event n1 epilog "$UNKNOWN_JOB" .scopes.user.result)" 'done'

	wait_until background_work_is_done
	refute is_hidden_file_there
	assert_equal "$(on n1 find /tmp/bobs -type f | wc -l)" 1500
	assert_equal "$(owed_names)" ''
	assert_equal "$(on n1 grep -c '' /run/ran)" 1
}

@test "the search outlasts a real job's Epilog" {
	hide_file_in_large_tree
	run_job alice n1 true
	wait_until background_work_is_done
	refute is_hidden_file_there
	assert_equal "$(owed_names)" ''
}

@test "a search that has not run is owed, and takes nothing from its user's next job" {
	hide_file_in_large_tree
	holder=$(hold_up_search)
	run_hook n1 epilog "$UNKNOWN_JOB" alice
	assert_equal "$(owed_names)" "search.$(uid_of alice)"

	run_hook n1 prolog $((UNKNOWN_JOB + 2)) alice
	let_search_start "$holder"
	settle_debts
	assert is_hidden_file_there

	holder=$(hold_up_search)
	run_hook n1 epilog $((UNKNOWN_JOB + 2)) alice
	let_search_start "$holder"
	on n1 truncate --size 0 "/var/lib/tidynode/owed/search.$(uid_of alice)"
	run on n1 tidynode check
	wait_until background_work_is_done
	refute is_hidden_file_there
}

@test "a search spares a file that a job has locked since it began" {
	hide_file_in_large_tree
	work=$(on n1 find /tmp/bobs -name hidden -printf %h)/work
	fill alice "$work"
	last=$(on n1 find "$work" -type f -printf '%i %p\n' | sort -n | tail -n 1 | cut -d ' ' -f 2)
	spawn root n1 slowly hook epilog "$UNKNOWN_JOB" alice >/dev/null
	wait_until is_half_swept "$work"

	on n1 pkill -STOP --exact tidynode-search
	run_hook n1 prolog 7001 bob
	holder=$(spawn bob n1 sh -c "exec <$last; flock --shared 0; exec sleep infinity")
	wait_until on n1 grep -qx sleep "/proc/$holder/comm"
	on n1 pkill -CONT --exact tidynode-search
	wait_until background_work_is_done
	assert_equal "$(on n1 find "$work" -type f)" "$last"

	on n1 kill "$holder"
	wait_until not is_alive n1 "$holder"
	settle_debts
	refute exists n1 "$work"
}

@test "a search begins after the other owed cleanups, which would each wait for it" {
	hide_file_in_large_tree
	work=$(on n1 find /tmp/bobs -name hidden -printf %h)/work
	fill alice "$work"
	configure_also 'mode = typo'
	for job in 7001 7002 7003; do run_hook n1 epilog "$job" alice; done
	configure_also

	spawn root n1 slowly tidynode check >/dev/null
	wait_until is_half_swept "$work"
	refute_regex "$(owed_names)" job
	wait_until background_work_is_done
	refute is_hidden_file_there
	assert_equal "$(owed_names)" ''
}

@test "a search that fails says so once" {
	hide_file_in_large_tree
	on n1 sh -c 'chattr +i /tmp/bobs/*/hidden'
	run_hook n1 epilog "$UNKNOWN_JOB" alice
	wait_until background_work_is_done
	settle_debts
	on n1 sh -c 'chattr -i /tmp/bobs/*/hidden'
	assert_equal "$(events n1 .scopes.user.why | grep -c 'cannot remove file')" 1
}

@test "tidynode clean searches a large tree itself" {
	hide_file_in_large_tree
	holder=$(hold_up_search)
	run_hook n1 epilog "$UNKNOWN_JOB" alice

	on n1 tidynode clean --user alice
	let_search_start "$holder"
	refute is_hidden_file_there
	assert_equal "$(owed_names)" ''
}

@test "an Epilog does not read the records of others' kept scratch, or only once after a boot" {
	configure_also "scratch { path = '/scratch/%u/job_%j'  max_keep = 1h }" \
		"metrics { file = '/run/tidynode.prom' }"
	run_hook n1 prolog 7001 bob SPANK_TIDYNODE_KEEP_SCRATCH_MS=3600000
	run_hook n1 epilog 7001 bob
	refute_regex "$(epilog_calls openat)" 'job\.7001\.'

	on n1 rm -r /run/tidynode/kept
	assert_regex "$(epilog_calls openat)" 'job\.7001\.'
	refute_regex "$(epilog_calls openat)" 'job\.7001\.'
	assert exists n1 /scratch/bob/job_7001
}

@test "a record of kept scratch is read again once more is owed in it" {
	local scratch="scratch { path = '/scratch/%u/job_%j'  max_keep = 1h }"
	configure_also "$scratch"
	run_hook n1 prolog 7001 bob SPANK_TIDYNODE_KEEP_SCRATCH_MS=3600000
	run_hook n1 epilog 7001 bob
	as bob n1 touch /tmp/late
	configure_also 'mode = typo'
	run_hook n1 epilog 7001 bob
	configure_also "$scratch"

	settle_debts
	refute exists n1 /tmp/late
	assert exists n1 /scratch/bob/job_7001
}

@test "kept scratch in a swept folder keeps another user's files, and goes when its time is over" {
	configure_also "scratch { path = '/tmp/job_%j'  max_keep = 1h }"
	run_hook n1 prolog 7001 bob SPANK_TIDYNODE_KEEP_SCRATCH_MS=3600000
	as bob n1 chmod 777 /tmp/job_7001
	as alice n1 touch /tmp/job_7001/result
	run_hook n1 epilog 7001 bob
	run_hook n1 epilog "$UNKNOWN_JOB" alice
	assert exists n1 /tmp/job_7001/result

	run_hook n1 prolog 7002 bob SPANK_TIDYNODE_KEEP_SCRATCH_MS=1
	run_hook n1 epilog 7002 bob
	wait_until eval 'settle_debts; ! exists n1 /tmp/job_7002'
	assert_equal "$(on n1 ls /run/tidynode/kept | wc -l)" 1
}

@test "an Epilog does not read the records of others' live jobs" {
	epilog_calls openat >/dev/null # Only the first asks the controller.
	run_hook n1 prolog 7001 bob
	calls=$(epilog_calls openat)
	assert_equal "$(hook_event n1 epilog "$UNKNOWN_JOB" .scopes.user.result)" 'done'
	refute_regex "$calls" '7001\.'
}

@test "it does read them to learn whose a cgroup is that bears a SLUID" {
	local sluid=s8FXJCCS3F9Z00
	epilog_calls openat >/dev/null
	run_hook n1 prolog 7001 bob SLURM_JOB_SLUID=$sluid
	move_to_cgroup n1 "$(spawn bob n1 sleep infinity)" "system.slice/slurmstepd.scope/$sluid/step_0"

	refute_regex "$(epilog_calls connect)" AF_INET
	assert_equal "$(hook_event n1 epilog "$UNKNOWN_JOB" .scopes.user.result)" 'done'
}

# As if the cleanups that fail had been doing so for a day.
age_failures() {
	on n1 sh -c 'sed -i "s/^first_ms .*/first_ms -86400000/" /run/tidynode/tries/*'
}

@test "a cleanup that keeps failing is passed over, but not by tidynode clean" {
	as bob n1 touch /var/tmp/stuck
	on n1 chattr +i /var/tmp/stuck
	run_hook n1 epilog 7001 bob
	for _ in 1 2 3; do settle_debts; done
	on n1 chattr -i /var/tmp/stuck

	settle_debts
	assert exists n1 /var/tmp/stuck
	age_failures
	on n1 tidynode check
	assert exists n1 /var/tmp/stuck

	on n1 tidynode clean --user bob
	refute exists n1 /var/tmp/stuck
	on n1 tidynode check
	assert_equal "$(on n1 ls /run/tidynode/tries)" ''
}

@test "the first check after its cause has gone lifts a drain, however long a cleanup has failed" {
	run_hook n1 prolog 7001 bob
	on n1 chattr +i /scratch/bob/job_7001
	run run_hook n1 epilog 7001 bob
	for _ in 1 2 3; do run on n1 tidynode check; done
	on n1 chattr -i /scratch/bob/job_7001
	assert node_is n1 drained
	age_failures

	on n1 tidynode check
	refute exists n1 /scratch/bob/job_7001
	wait_until node_is n1 idle
}
