# Scenes in which the installed programs store and print one of everything. tests/released/freeze
# plays them with a release, and released-*.bats plays them again with today's programs. So a scene
# may be added to, but what an earlier release did in it must go on happening.
#
# Slurm runs no hook here. The scenes run them, for jobs from 9001 on that the controller does not
# know. The node is n1 to Slurm, and its host name is host1.

# Commands for the node are in single quotes.
# shellcheck disable=SC2016

RELEASED=$CHECKOUT/tests/released
STATE=(/run/tidynode /var/lib/tidynode)
JOB_FOLDERS=(/scratch /tmp /var/tmp /dev/shm)

start_scene_cluster() {
	start_cluster --nodes n1=host1 --no-hooks --conf RequeueExit=85 \
		--plugstack 'required /usr/local/lib/slurm/spank_tidynode.so'
	# What doctor finds must not depend on the host's own files.
	on n1 rm -rf /etc/systemd /usr/lib/systemd /etc/krb5.conf /etc/cron.d
}

# install_stage FOLDER MACHINE...: rename each file into place, as `make install` does.
install_stage() {
	local machine
	for machine in "${@:2}"; do
		tar --create --directory "$1/usr/local" . | on "$machine" bash -ec '
			cd "$(mktemp --directory /usr/local/new.XXXXXX)"
			tar --extract
			find . ! -type d -exec mv --force --no-target-directory {} /usr/local/{} \;
			rm -r "$PWD"'
	done
}

# The action `reset` fails while there is a /run/broken-reset, and so on.
configure_scene() {
	configure n1 <<-EOF
		mode = enforce
		deadline = 10m
		processes { grace = 1m  kill_wait = 1m }
		drain { timeout = 1m }
		scratch { path = '/scratch/%u/job_%j'  max_keep = 1d }
		private { allow_opt_out = yes }
		idle { drop_caches = yes }
		metrics { file = '/run/tidynode.prom' }
		action 'prepare' { before = job  run = {'/usr/local/bin/part', 'prepare'} }
		action 'reset' { after = job  run = {'/usr/local/bin/part', 'reset'} }
		command 'gpu' { run = {'/usr/local/bin/part', 'gpu'}  timeout = 1m  failures = 1 }
		command 'fan' { run = {'/usr/local/bin/part', 'fan'}  timeout = 1m  failures = 3 }
	EOF
	put n1 /usr/local/bin/part 755 <<-'EOF'
		#!/bin/sh
		echo "$1 $SLURM_JOB_ID $SLURM_JOB_USER $SLURM_JOB_UID $SLURM_JOB_GID $TIDYNODE_SCRATCH" >>/run/parts.log
		[ ! -e "/run/deadly-$1" ] || pkill -KILL --full '^/usr/local/sbin/tidynode-epilog'
		[ ! -e "/run/broken-$1" ]
	EOF
}

is_at_rest() {
	not on n1 pgrep --runstates D,R,S '^tidynode' >/dev/null
}

is_in_service() {
	node_is n1 '(idle|mixed)\*?' # the star is there until the node has answered after a resume
}

clear_scene() {
	on n1 pkill -KILL --exact stuck-mount || true
	wait_until is_at_rest
	on n1 bash -e <<-'EOF'
		pkill -KILL --uid alice,bob,carol,dave || true
		ipcrm --all=shm --all=sem --all=msg
		findmnt --list --noheadings --output TARGET |
			grep -E '^/(mnt/|run/tidynode|etc/slurm/slurm.conf)' | tac |
			xargs --no-run-if-empty umount --lazy --no-canonicalize
		chattr -R -f -i /scratch /var/tmp || true
		rm -rf /{etc,run,var/lib,var/log}/tidynode /run/{broken-*,deadly-*,parts.log,tidynode.prom}
		find /tmp /var/tmp /dev/shm /dev/mqueue /scratch -mindepth 1 -delete
		: >/proc/sys/vm/drop_caches
	EOF
	is_in_service || resume_node n1
	wait_until is_in_service
}

# hook_exits STATUS prolog|epilog JOB USER [VARIABLE=VALUE]...: and wait for what it has started.
hook_exits() {
	local status=0
	run_hook n1 "${@:2}" || status=$?
	((status == $1)) || die "the ${*:2:2} exited with $status, not $1"
	wait_until is_at_rest
}

# prolog_exits_despite_faults STATUS JOB USER: a Prolog would refuse the job, so it is not shown them.
prolog_exits_despite_faults() {
	on n1 mv /var/lib/tidynode/faults /var/lib/tidynode.faults
	hook_exits "$1" prolog "${@:2}"
	on n1 sh -ec 'cd /var/lib; cp -a tidynode.faults/. tidynode/faults; rm -r tidynode.faults'
}

# answer USER COMMAND...: one line of JSON with the command, its exit status and what it printed.
answer() {
	local output status=0
	output=$(as "$1" n1 "${@:2}") || status=$?
	jq --compact-output --arg command "${*:2}" --argjson exit "$status" \
		'{$command, $exit, output: .}' <<<"$output"
}

# with_statuses <COMMAND_LINES: run each, and print it after its exit status.
with_statuses() {
	on n1 bash -c 'while read -r line; do $line </dev/null &>/dev/null; echo "$? $line"; done'
}

snapshot() {
	on n1 /src/tests/released/snapshot "$@"
}

# keep_state: the node's records, its jobs' folders, its event log, and what status makes of them.
keep_state() {
	snapshot take "${STATE[@]}" "${JOB_FOLDERS[@]}" >state
	cp "$LAB/n1/var/log/tidynode/events.jsonl" .
	answer root tidynode status --json >>answers.jsonl
}

has_aged() {
	on n1 tidynode check >/dev/null && wait_until is_at_rest && not exists n1 /tmp/old
}

# A node in good order, on which each program has removed something.
scene_ordinary() {
	configure_also 'mode = report'
	hook_exits 0 prolog 9001 alice
	as alice n1 mess make first
	hook_exits 0 epilog 9001 alice
	configure_also
	hook_exits 0 prolog 9002 alice
	as alice n1 touch /scratch/alice/job_9002/file
	hook_exits 0 epilog 9002 alice

	as dave n1 touch /tmp/old
	configure_also 'age_interval = 1s' "sweep '/tmp' { max_age = 1s }"
	wait_until has_aged
	configure_also

	hook_exits 0 prolog 9003 bob
	hook_exits 0 epilog 9003 bob
	as bob n1 sh -c 'echo data >/tmp/file; touch /tmp/krb5cc_2002'
	{
		answer root tidynode clean --json --dry-run --user bob
		answer root tidynode clean --json --job 9003
		answer root tidynode clean --json --all
		answer root tidynode check --json
		answer root tidynode history --json --job 9002
		answer root tidynode doctor --json
		# The text describes the host's hardware.
		answer root tidynode check --json --suggest | jq --compact-output '.output[] |= .[:0]'
	} >>answers.jsonl
	wait_until is_at_rest
	keep_state
	on n1 cat /run/tidynode.prom >metrics.prom
}

# A real job, which has no record.
scene_unrecorded() {
	local job
	job=$(start_job alice n1)
	answer root tidynode status --json >>answers.jsonl
	end_job "$job"
}

# A job's record in each state, with every key between them, and a requeue note.
scene_jobs() {
	on n1 sh -ec 'cp -r /etc/slurm/. /run/other-slurm
		echo JobContainerType=job_container/tmpfs >>/run/other-slurm/slurm.conf
		echo SignalChildrenProcesses=yes >>/run/other-slurm/cgroup.conf'
	as alice n1 mkdir /tmp/work
	hook_exits 0 prolog 9001 alice SLURM_CONF=/run/other-slurm/slurm.conf SLURM_JOB_RESTART_COUNT=2 \
		SLURM_JOB_SLUID=s5K1KKYAYG5D00 SLURM_JOB_WORK_DIR=/tmp/work \
		SPANK_TIDYNODE_KEEP_SCRATCH_MS=3600000
	on n1 install -d -m 777 /scratch/unsafe
	configure_also "private { directories = {'/scratch/unsafe'} }"
	# This is for the failure in its record. The drain that may come with it is undone.
	run_hook n1 prolog 9002 bob || true
	on n1 rm -rf /var/lib/tidynode/{faults,drain,owed/setup}
	is_in_service || resume_node n1
	configure_also
	hook_exits 0 prolog 9003 carol
	hook_exits 0 prolog 9004 dave
	hook_exits 0 prolog 9005 erin

	configure_also 'not a configuration'
	hook_exits 0 epilog 9004 dave SLURM_JOB_EXIT_CODE=$((85 << 8)) SLURM_JOB_PARTITION=low \
		SLURM_JOB_WORK_DIR=/home/dave
	answer root tidynode config --json >>answers.jsonl

	# One Epilog is killed in its job scope, and one after that.
	configure_also "action 'leave' { after = user  run = {'/usr/local/bin/part', 'leave'} }"
	on n1 touch /run/deadly-leave
	hook_exits 137 epilog 9005 erin
	on n1 touch /run/deadly-reset
	hook_exits 137 epilog 9003 carol
	keep_state
}

# Release 0.1.0 kept only an action's last failure, so the scene leaves no other.
forget_failed_reset() {
	on n1 sh -c 'grep -lx "action reset" /var/lib/tidynode/owed/* | xargs rm'
}

# Every kind of owed cleanup, and a drain of which the controller could not be told.
scene_owed() {
	configure_also 'private { ipc = no  directories = {/tmp} }'
	hook_exits 0 prolog 9001 alice SPANK_TIDYNODE_KEEP_SCRATCH_MS=3600000
	hook_exits 0 prolog 9002 bob
	on n1 mount --bind /dev/null /etc/slurm/slurm.conf
	hook_exits 0 epilog 9001 alice
	on n1 touch /run/broken-reset /run/broken-prepare
	hook_exits 1 epilog 9002 bob
	prolog_exits_despite_faults 1 9003 carol
	forget_failed_reset
	hook_exits 1 epilog 9003 carol
	on n1 touch /scratch/dave
	prolog_exits_despite_faults 1 9004 dave
	on n1 rm /scratch/dave
	forget_failed_reset
	hook_exits 1 epilog 9004 dave
	keep_state
}

has_stuck_process() {
	on n1 grep -q request_wait_answer "/proc/$1/wchan"
}

# A node that was resumed once and is now drained, for every kind of fault.
scene_drained() {
	local job pid
	hook_exits 0 prolog 9004 alice
	hook_exits 0 epilog 9004 alice
	on n1 touch /run/broken-gpu
	answer root tidynode check --json >>answers.jsonl
	on n1 rm /run/broken-gpu
	answer root tidynode check --json >>answers.jsonl

	configure_also 'private { ipc = no  directories = {/var/tmp} }'
	for job in 9001 9002 9003; do
		hook_exits 0 prolog "$job" alice
	done
	on n1 sh -ec 'touch /scratch/alice/job_9001/core /scratch/alice/job_9002/core
		chattr +i /scratch/alice/job_9001/core /scratch/alice/job_9002 /var/tmp/.tidynode-job-9002.*'
	hook_exits 0 epilog 9001 alice
	hook_exits 1 epilog 9002 alice

	on n1 sh -ec 'mkdir -p /mnt/deaf; stuck-mount --unkillable /mnt/deaf >/dev/null'
	pid=$(spawn alice n1 stat /mnt/deaf/file)
	wait_until has_stuck_process "$pid"
	configure_also 'processes { grace = 10ms  kill_wait = 100ms }'
	hook_exits 1 epilog 9003 alice

	on n1 touch /run/broken-gpu /run/broken-fan
	answer root tidynode check --json --dry-run >>answers.jsonl
	answer root tidynode check --json >>answers.jsonl
	wait_until is_at_rest
	keep_state
}

# A check that is stuck on a dead mount.
scene_stuck() {
	on n1 sh -ec 'mkdir -p /mnt/deaf; stuck-mount --unkillable /mnt/deaf >/dev/null'
	configure_also "file '/mnt/deaf/file' { timeout = ${LAB_PATIENCE}s  on_failure = warn }"
	answer root tidynode check --json >>answers.jsonl
	snapshot take /run/tidynode/probes >state
}

# start_member RANK: of the gang `walk`, with the application of tests/tools/saver.c.
start_member() {
	spawn alice n1 attend "r$1" tidynode-evict --lock-dir locks --job walk --rank "$1" --size 4 \
		--checkpoint-timeout 10m saver "r$1" >/dev/null
}

members_are() {
	[[ $(as alice n1 tidynode-evict --status locks --json | jq -r '[.members[].state] | join(" ")') == "$*" ]]
}

# fail_to_save: one attempt of the job `unsaved`, which prints its number.
fail_to_save() {
	as alice n1 tidynode-evict --lock-dir locks --job unsaved --max-restarts 3 bash -c \
		'echo $TIDYNODE_RESTART_COUNT; trap "exit 1" USR1; kill -TERM $PPID; while :; do sleep 0.05 & wait; done'
}

# A gang in the midst of an eviction, after a member has failed; and a count of attempts.
scene_gang() {
	local rank home=$LAB/home/alice
	for rank in 0 1 2 3; do
		start_member "$rank"
	done
	for rank in 0 1 2 3; do
		wait_until grep -qs ready "$home/r$rank.log"
	done
	wait_until grep -qs '^assembled 1' "$home/locks/tidynode-walk/leader"
	echo 3 >"$home/end" && mv "$home/end" "$home/r2.end"
	wait_until test -s "$home/r2.status"
	on n1 kill -KILL "$(sed -n 's/^started //p' "$home/r3.log")"
	wait_until test -s "$home/r3.status"
	touch "$home/r0.hold"
	on n1 kill -TERM "$(<"$home/r1.pid")"
	wait_until members_are saving saved exited killed
	wait_until grep -q '^save failed' "$home/locks/tidynode-walk/leader"

	fail_to_save >/dev/null 2>&1 || (($? == 85))
	on n1 pkill -KILL --uid alice
	wait_until is_at_rest
	answer alice tidynode-evict --status locks --json >>answers.jsonl
	snapshot take /home/alice/locks >state
	rm -r "$home/locks"
}

# The configuration with every key, as it is written and as tidynode prints it.
scene_configuration() {
	cp "$RELEASED/every-key.conf" written.conf
	configure n1 <written.conf
	on n1 tidynode config >printed.conf
	answer root tidynode config --json >>answers.jsonl
}
