#!/usr/bin/env bats
# bats file_tags=host,debian13,forky
# How the Prolog and the Epilog behave as programs: their input, modes, actions and reports.

load lib/common
load lib/cleanup

setup_file() {
	start_cluster --nodes n1
	put n1 /usr/local/bin/note 755 <<-'EOF'
		#!/bin/sh
		echo "$1 $SLURM_JOB_ID $SLURM_JOB_USER $(printenv PATH | cut -c 1)" >>/tmp/notes
	EOF
}

# traced COMMAND...: with the connections of both real hooks listed in /shared/connections.
traced() {
	local script=$'#!/bin/sh\nexec /usr/bin/strace -f -A -o /shared/connections -e connect "$0.real"'
	: >"$LAB/shared/connections"
	with_hook_replaced prolog trace_epilog "$script" "$@" <<<"$script"
}

trace_epilog() {
	with_hook_replaced epilog "${@:2}" <<<"$1"
}

logged() {
	(($(syslog n1 | grep -c "$2") == $1))
}

@test "the Prolog makes a scratch folder that is the user's alone" {
	job=$(start_job alice n1)
	assert_equal "$(on n1 stat -c '%U %G %a' "/scratch/alice/job_$job")" 'alice alice 700'
}

@test "once the ledger is known to be complete, a job's hooks do not call the controller" {
	traced run_job alice n1 true
	assert grep -q 'htons(6817)' "$LAB/shared/connections"
	leave_mess alice work

	traced run_job alice n1 true

	assert_mess gone work
	assert grep -q 'exited with 0' "$LAB/shared/connections"
	refute grep 'htons(6817)' "$LAB/shared/connections"
}

@test "an Epilog whose user has another job does not queue for the user's lock" {
	run_hook n1 prolog "$UNKNOWN_JOB" alice
	run_hook n1 prolog $((UNKNOWN_JOB + 1)) alice
	holder=$(spawn root n1 python3 -c 'import fcntl, signal, sys
fcntl.lockf(lock := open(sys.argv[1], "w"), fcntl.LOCK_EX)
open("/shared/gate.locked", "w").close()
signal.pause()' "/run/tidynode/locks/user.$(uid_of alice)")
	wait_until exists n1 /shared/gate.locked

	run_hook n1 epilog "$UNKNOWN_JOB" alice

	on n1 kill "$holder"
	assert_scope "$UNKNOWN_JOB" user skipped "job $((UNKNOWN_JOB + 1)) is still on the node"
}

@test "each hook writes one event and one line of syslog" {
	job=$(run_job alice n1 'head -c 65536 /dev/zero >/dev/shm/file; mkdir /tmp/folder; ipcmk -Q')
	wait_until background_work_is_done

	assert_equal "$(events n1 "select(.job == $job) | .program" | grep log | xargs)" 'prolog epilog'
	assert_equal "$(hook_event n1 epilog "$job" '[.user, .uid, .node, .mode, .exit]')" \
		'["alice",2001,"n1","enforce",0]'
	assert_equal "$(hook_event n1 epilog "$job" '.removed | [.files, .message_queues]')" '[1,1]'
	assert_equal "$(hook_event n1 epilog "$job" '.bytes >= 65536 and .duration_ms > 0')" true
	assert_scope "$job" job 'done'
	assert_scope "$job" user 'done'
	wait_until logged 1 "tidynode-epilog.*job $job\b.*alice"
	assert logged 1 "tidynode-prolog.*job $job\b.*alice"
	assert logged 2 'tidynode-\(prolog\|epilog\)'
}

@test "names that a user chose stay text in the event and in syslog" {
	name=$'evil"\n\e[31m\xff'
	as alice n1 cp /bin/sleep "/tmp/$name"
	spawn alice n1 "/tmp/$name" infinity

	run_hook n1 epilog "$UNKNOWN_JOB" alice SLURM_JOB_USER="$name"

	wait_until logged 1 "job $UNKNOWN_JOB"
	run hook_event n1 epilog "$UNKNOWN_JOB" '.user, .items[].name'
	assert_equal "$(grep -c evil <<<"$output")" 3
	assert_equal "${#lines[@]}" 3
	refute env LC_ALL=C grep '[^[:print:]]' - "$LAB/n1/var/log/syslog" <<<"$output"
}

@test "without a configuration the hooks only report, and change nothing" {
	on n1 rm /etc/tidynode/tidynode.conf
	leave_mess alice work

	job=$(run_job alice n1 true)

	assert_mess intact work
	assert_equal "$(hook_event n1 epilog "$job" '[.mode, .removed.processes, .removed.segments]')" \
		'["report",1,1]'
}

@test "in report mode no folder is made, no action is run and no cache is dropped" {
	configure_also 'mode = report' 'idle { drop_caches = yes }' \
		"action 'first' { before = job  run = {'/usr/local/bin/note', 'before'} }" \
		"action 'last' { after = idle  run = {'/usr/local/bin/note', 'after'} }"
	on n1 truncate --size 0 /proc/sys/vm/drop_caches

	run_job alice n1 true

	assert_equal "$(on n1 find /scratch /tmp -mindepth 1)" ''
	refute on n1 test -s /proc/sys/vm/drop_caches
}

@test "actions run around each job, a user's stay and the node's busy time" {
	actions=()
	for moment in {before,after}' = '{job,user,idle}; do
		actions+=("action '${moment/ = /-}' { $moment  run = {'/usr/local/bin/note', '$moment'} }")
	done
	configure_also "${actions[@]}"
	first=$(start_job alice n1)
	second=$(start_job alice n1)
	third=$(start_job bob n1)
	for job in "$first" "$second" "$third"; do
		end_job "$job"
	done

	run on n1 cat /tmp/notes
	assert_output - <<-EOF
		before = idle $first alice /
		before = user $first alice /
		before = job $first alice /
		before = job $second alice /
		before = user $third bob /
		before = job $third bob /
		after = job $first alice /
		after = job $second alice /
		after = user $second alice /
		after = job $third bob /
		after = user $third bob /
		after = idle $third bob /
	EOF
}

@test "a user's actions are not run again by each try at a sweep that keeps failing" {
	configure_also "sweep '/scratch/common' {}" \
		"action 'last' { after = user  run = {'/usr/local/bin/note', 'after'} }"
	on n1 sh -ec 'install -D -o alice /dev/null /scratch/common/file; chattr +i /scratch/common/file'

	run_hook n1 prolog "$UNKNOWN_JOB" alice
	run_hook n1 epilog "$UNKNOWN_JOB" alice
	settle_debts
	on n1 chattr -i /scratch/common/file

	assert_scope "$UNKNOWN_JOB" user owed 'not permitted'
	assert_equal "$(on n1 grep -c alice /tmp/notes)" 1
}

@test "an action on a dead mount holds up no hook, and leaves the configuration valid" {
	configure_also "action 'far' {" "after = job  run = {'/var/tmp/dead/program'}" \
		'timeout = 100ms  on_failure = warn }'
	on n1 sh -ec 'mkdir /var/tmp/dead; stuck-mount /var/tmp/dead'

	run -0 on n1 timeout $((20 * LAB_PATIENCE)) hook epilog "$UNKNOWN_JOB" alice

	assert_output --partial "action far after job $UNKNOWN_JOB timed out"
}

@test "the Epilog may run where no Prolog did, and twice" {
	leave_mess alice work
	for _ in 1 2; do
		run_hook n1 epilog "$UNKNOWN_JOB" alice
		assert_mess gone work
	done
}

@test "a hook with no job in its environment says so and touches nothing" {
	leave_mess alice work
	for hook in prolog epilog; do
		run on n1 env --ignore-environment "/usr/local/sbin/tidynode-$hook"
		assert_success
		assert_output --partial SLURM_JOB_ID
	done
	assert_mess intact work
	refute exists n1 /var/lib/tidynode
}

@test "a malformed job id or uid is an error that touches nothing" {
	leave_mess alice work
	for setting in SLURM_JOB_{ID,UID}={-1,2001x,../1,4294967295,4294969297,'1 2'} \
		SLURM_JOB_ID=0 SLURM_JOB_UID=; do
		for hook in prolog epilog; do
			run run_hook n1 "$hook" "$UNKNOWN_JOB" alice "$setting"
			assert_failure 2
			assert_output --partial "${setting%=*}"
		done
	done
	assert_mess intact work
	assert_equal "$(on n1 ls -A /scratch)" ''
}

@test "a user whose name cannot be looked up is set up and cleaned up after" {
	nameless=(SLURM_JOB_UID=4242 SLURM_JOB_GID=4242 SLURM_JOB_USER=)
	run_hook n1 prolog "$UNKNOWN_JOB" alice "${nameless[@]}"
	assert_regex "$(on n1 find /scratch -uid 4242 -perm 700)" "job_$UNKNOWN_JOB"
	on n1 setpriv --reuid 4242 --regid 4242 --clear-groups mess make work

	run_hook n1 epilog "$UNKNOWN_JOB" alice "${nameless[@]}"

	assert_mess gone work
	assert_equal "$(on n1 find /scratch -name "job_$UNKNOWN_JOB")" ''
}

@test "folders above scratch that bear the job's id go with it, unless another node is in them" {
	configure_also "scratch { path = '/scratch/%u/job_%j/%n/tmp' }"
	for job in "$UNKNOWN_JOB" $((UNKNOWN_JOB + 1)); do
		run_hook n1 prolog "$job" alice
	done
	as alice n1 mkdir "/scratch/alice/job_$UNKNOWN_JOB/n2"
	for job in "$UNKNOWN_JOB" $((UNKNOWN_JOB + 1)); do
		run_hook n1 epilog "$job" alice
	done

	run on n1 find /scratch/alice -mindepth 1
	assert_output "/scratch/alice/job_$UNKNOWN_JOB"$'\n'"/scratch/alice/job_$UNKNOWN_JOB/n2"
}
