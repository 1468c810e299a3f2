#!/usr/bin/env bats
# bats file_tags=host
# Gangs across three machines, with no scheduler.

load lib/common
load lib/evict
load lib/gang

setup_file() {
	start_gang_machines
}

setup() {
	enter_work_folder
	choose_lock_dir
	# Long enough for a busy machine, and short enough to wait for.
	QUICK=(--heartbeat-timeout "$((3 * LAB_PATIENCE))s")
}

teardown() {
	leave_work_folder n1 n2 n3
}

@test "one member is evicted: all save once, name it and exit as evicted" {
	start_gang 4
	assert_equal "$(here stat -c %a "$FOLDER")" 700

	send r2 TERM

	assert_saved r0 r1 r2 r3
	assert_equal "$(grep -l 'evicted by SIGTERM .* to rank 2 on n3' r?.out | wc -l)" 4
	assert_folder_gone
}

@test "all members are evicted at once, and twice: all save once" {
	touch r{0,1,2}.hold
	start_gang 3

	for name in r0 r1 r2 r2 r1 r0; do
		send "$name" TERM &
	done
	wait
	wait_until states_are saving saving saving
	assert_equal "$(here find "$FOLDER" -name 'eviction.*.lock' | wc -l)" 1
	rm ./*.hold

	assert_saved r0 r1 r2
}

@test "one member saves slowly: no other exits before it has" {
	touch r1.hold
	start_gang 3 "${QUICK[@]}"

	here tidynode-evict --request "$LOCKS"
	wait_until states_are saved saving saved
	wait_for_beats 2 2
	refute has_exited r0
	refute has_exited r2
	rm r1.hold

	assert_saved r0 r1 r2
	assert grep -q 'evicted by --request' r1.out
}

@test "one member's save hangs: all exit at the deadline, and the attempt counts as unsaved" {
	touch r1.hold
	start_gang 3 --checkpoint-timeout "$((3 * LAB_PATIENCE))s" --max-restarts 1

	send r0 TERM

	assert_exit r1 124 'save timed out'
	assert_exit r0 124 "another rank's save (timed out|failed); giving up"
	assert_exit r2 124
}

@test "the files of a crashed attempt, with its eviction, are ignored" {
	touch r{0,1,2}.hold
	start_gang 3
	send r1 TERM
	wait_until states_are saving saving saving
	for name in r0 r1 r2; do
		send "$name" KILL
		assert_exit "$name" 137
	done

	start_member 1 3
	start_member 2 3
	wait_for r2 ready
	start_member 0 3
	wait_until states_are running running running
	echo 0 | tee r{0,1,2}.end

	for name in r0 r1 r2; do
		assert_exit "$name" 0
		assert_signals "$name" 0
	done
	assert_folder_gone
}

@test "no member waits for a new name to show, as NFS would keep one back for 30 s" {
	MACHINE=n2 launch r1 strace -f -qq -y -e trace=%file,getdents64,kill -o calls \
		tidynode-evict --lock-dir "$LOCKS" --job walk --rank 1 --size 2 saver r1
	wait_for r1 ready
	start_member 0 2
	wait_until states_are running running

	send r0 TERM

	wait_until -t 10 grep -q ^signal r1.log
	assert_saved r0 r1
	sed '/kill(.*SIGUSR1/q' calls >until-signal
	assert grep -qF "<$FOLDER>, \"eviction\"" until-signal
	refute grep -E "<$FOLDER>.*ENOENT|getdents64\([0-9]+<$FOLDER>" until-signal
}

@test "a member is killed outright: the rest save and exit, naming it" {
	start_gang 3 "${QUICK[@]}"

	send r1 KILL

	assert_saved r0 r2
	assert grep -q 'evicted by a lost member at rank 1 on n2' r0.out
	assert grep -q 'evicted by a lost member at rank 1 on n2' r2.out
	refute application_runs r1
	assert_folder_gone
}

@test "the leader is killed outright: another leads, and the rest still wait for each other" {
	touch r2.hold
	start_gang 3 "${QUICK[@]}"

	send r0 KILL
	wait_until states_are lost saved saving
	refute has_exited r1
	rm r2.hold

	assert_saved r1 r2
	assert grep -q 'a lost member at rank 0 on n1' r2.out
	assert_folder_gone
}

@test "a member that hangs is lost too, and saves when it wakes to find the gang gone" {
	start_gang 2 "${QUICK[@]}"

	send r1 STOP
	assert_saved r0
	send r1 CONT

	assert_saved r1
	assert grep -q 'a lost member at rank 1' r0.out
}

@test "a member never starts: the rest save and exit, naming it" {
	start_member 0 2 --start-timeout 1s

	assert_saved r0
	assert grep -q 'a member that never started at rank 1' r0.out
	assert_folder_gone
}

@test "ranks finish long before the last one: nobody is evicted, and the leader stays" {
	start_gang 3 "${QUICK[@]}"

	echo 0 | tee r0.end r1.end
	assert_exit r1 0
	wait_for_beats 2 6
	assert states_are exited exited running
	refute has_exited r0
	echo 0 >r2.end

	assert_exit r2 0
	assert_exit r0 0
	assert_equal "$(cat r?.out)" ''
	assert_folder_gone
}

@test "a leader whose command has finished exits as evicted with the rest" {
	start_gang 2
	echo 0 >r0.end
	wait_until states_are exited running

	send r1 TERM

	assert_saved r1
	assert_exit r0 85 'save not needed'
}

@test "the whole job is suspended for longer than the heartbeat timeout: nobody is evicted" {
	start_gang 2 "${QUICK[@]}"

	send_to_all r1 STOP
	send_to_all r0 STOP
	sleep $((4 * LAB_PATIENCE))
	send_to_all r0 CONT
	send_to_all r1 CONT
	wait_for_beats 1 2
	echo 0 | tee r0.end r1.end

	assert_exit r0 0
	assert_exit r1 0
}

@test "the first failure is the one reported, and a SIGTERM that follows it asks for no rerun" {
	start_gang 4
	echo 3 >r2.end
	assert_exit r2 3 'first failure: rank 2 on n3 exited with code 3'
	on n2 kill -KILL "$(application_pid r1)"
	assert_exit r1 137
	assert_equal "$(<r1.out)" ''
	run here tidynode-evict --status "$LOCKS"
	assert_line --regexp '^ +1 +killed SIGKILL +n2 '
	assert_line --regexp '^ +2 +exited 3 +n3 '

	send r3 TERM

	assert_exit r0 3 'not to be rerun, as rank 2 on n3 exited with code 3 first'
	assert_exit r3 3
	assert_folder_gone
}

@test "a leader whose command fails does not stay, and the last to leave removes the folder" {
	start_gang 3 "${QUICK[@]}"

	echo 5 >r0.end
	assert_exit r0 5
	wait_for_beats 2 6
	echo 0 | tee r1.end r2.end

	assert_exit r1 0
	assert_exit r2 0
	assert_folder_gone
}

memory_is_shown() {
	here tidynode-evict --status "$FOLDER" --json | jq --exit-status '.members[0] | .peak_memory_kib > 50000 and .cpu_ms > 0'
}

@test "--status shows each member's state, host, pid, CPU time and peak memory" {
	launch r0 tidynode-evict --lock-dir "$LOCKS" --job walk --rank 0 --size 2 python3 -c '
import os, time
print("started", os.getpid(), file=open("r0.log", "w"), flush=True)
ballast = b"x" * 60_000_000
sum(range(3_000_000))
time.sleep(600)'

	wait_until memory_is_shown
	run here tidynode-evict --status "$LOCKS"

	assert_line --index 0 "$FOLDER: 2 members"
	assert_line --regexp "^ +0 +running +n1 +$(application_pid r0) +[0-9ms]+ +[0-9.]+ MiB$"
	assert_line --regexp '^ +1 +not-started$'
}

# slurm_task NAME JOB STEP
slurm_task() {
	launch "$1" SLURM_JOB_ID="$2" SLURM_ARRAY_JOB_ID=7 SLURM_STEP_ID="$3" SLURM_PROCID=0 \
		SLURM_STEP_NUM_TASKS=1 tidynode-evict --lock-dir "$LOCKS" saver "$1"
	wait_for "$1" ready
	wait_until here test -s "$LOCKS/tidynode-slurm-$2.$3/leader"
}

@test "--status --json keeps a folder's name as it is written, and is JSON whatever that is" {
	name=$'Jos\xc3\xa9 "\xe6\x97\xa5" \xe9 \xed\xa0\x80'
	supervise app --lock-dir "$name" --job walk
	wait_until here tidynode-evict --status "$name"

	run jq --raw-output .folder < <(here tidynode-evict --status "$name" --json)

	assert_output --partial $'Jos\xc3\xa9 "\xe6\x97\xa5" \xc3\xa9 \xc3\xad'
}

@test "array tasks and steps share a lock folder, and are evicted one by one" {
	slurm_task first 7 0
	slurm_task step 7 1
	slurm_task sibling 8 0

	send first TERM
	assert_saved first
	run -1 here tidynode-evict --request "$LOCKS"
	assert_output --partial 'more than one job'
	here tidynode-evict --request "$LOCKS" --job 8
	assert_saved sibling
	echo 0 >step.end

	assert_exit step 0
	assert_signals step 0
	assert_folder_gone
}

@test "a torn, foreign or oversized lock file is named, and the gang works" {
	while IFS='|' read -r damage message; do
		here sh -c "mkdir -p $FOLDER; cd $FOLDER; $damage" </dev/null
		start_gang 2 </dev/null
		send r1 TERM </dev/null
		assert_saved r0 r1
		assert grep -qE "warning: cannot read $FOLDER/$message" r0.out r1.out
	done <<-'EOF'
		printf 'tidynode-leader 1\ntoken 5' >leader|leader: torn
		echo 'Dear diary' >eviction|eviction: foreign
		head -c 1M /dev/zero >member.1|member.1: too large
		printf 'tidynode-failure 99\nend\n' >failure|failure: written by a newer release
	EOF
}

@test "a lock file that leads elsewhere is not followed, and an eviction still saves" {
	here sh -c "echo precious >mine; mkdir -p $FOLDER; ln -s $WORK/mine $FOLDER/leader"
	start_member 0 1
	wait_until grep -q 'leader: foreign.*going on without the gang' r0.out

	send r0 TERM

	assert_saved r0
	assert_equal "$(<mine)" precious
}

@test "a folder that is another user's, read-only or full is named, and an eviction still saves" {
	on n1 sh -ec 'mkdir -p /tmp/foreign/tidynode-walk /tmp/read-only /tmp/full
		chmod 777 /tmp/foreign/tidynode-walk
		mount -t tmpfs -o ro none /tmp/read-only
		mount -t tmpfs -o size=4k none /tmp/full
		head -c 4k /dev/zero >/tmp/full/ballast'

	for case in 'foreign/not this user' 'read-only/Read-only' 'full/No space left'; do
		for rank in 0 3; do
			LOCKS=/tmp/${case%/*} start_member "$rank" 4
			wait_until grep -q "warning: .*${case#*/}.*going on without the gang" "r$rank.out"
			send "r$rank" TERM
			assert_saved "r$rank"
		done
	done
	assert_equal "$(on n1 ls /tmp/full)" ballast
}

@test "a file server that never answers delays neither the signal nor the deadline" {
	on n1 mkdir /tmp/dead
	server=$(on n1 stuck-mount /tmp/dead)
	touch r0.hold
	LOCKS=/tmp/dead start_member 0 2 --checkpoint-timeout 1s
	wait_for r0 ready

	send r0 TERM

	assert_exit r0 85 'save timed out'
	assert_signals r0 1
	on n1 kill "$server"
}

@test "a file server that never answers does not keep a finished command's status back for ever" {
	on n1 mkdir /tmp/silent
	server=$(on n1 stuck-mount /tmp/silent)
	echo 4 >r0.end

	LOCKS=/tmp/silent start_member 0 2 --heartbeat-timeout 100ms

	assert_exit r0 4 'does not answer'
	on n1 kill "$server"
}

@test "the folder is removed under a running gang: all save" {
	start_gang 2

	here rm -r "$FOLDER"

	assert_saved r0 r1
	assert grep -q "evicted by the loss of the gang's folder" r0.out
}

@test "--status never shows a running member with no memory" {
	launch r0 tidynode-evict --lock-dir "$LOCKS" --job walk --rank 0 --size 2 saver r0
	launch r1 tidynode-evict --lock-dir "$LOCKS" --job walk --rank 1 --size 2 saver r1

	run wait_until here sh -c 'tidynode-evict --status "$0" --json 2>/dev/null |
		jq --exit-status "select(all(.members[]; .pid > 0)) | .members | map(.peak_memory_kib) | min"' "$LOCKS"

	assert_output --regexp '^[1-9][0-9]*$'
}
