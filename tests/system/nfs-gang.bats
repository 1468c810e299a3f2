#!/usr/bin/env bats
# bats file_tags=vm
# Gangs on real NFS, each member with a client cache of its own.

load lib/common
load lib/evict
load lib/gang

setup_file() {
	start_nfs
	start_machine n1
	start_machine n2
	mount_nfs n1 n2
}

teardown_file() {
	stop_nfs n1 n2
	stop_lab
}

setup() {
	enter_work_folder
}

teardown() {
	leave_work_folder n1 n2
	start_nfs_server
}

# use_nfs VERSION. $SERVED is the gang's folder as the server has it.
use_nfs() {
	GANG_MOUNT=/nfs$1 choose_lock_dir
	SERVED=$EXPORT/${FOLDER#/nfs?/}
}

# is_in_state STATE RANK...: by the server's files.
is_in_state() {
	local rank
	for rank in "${@:2}"; do
		grep -qsx "state $1" "$SERVED/member.$rank" || return
	done
}

assert_server_has_no_folder() {
	wait_until test ! -e "$SERVED"
}

# A name that a client has looked up in vain stays hidden from it for 30 s. Rank 1 is held still
# while the test makes sure of that.
eviction_outruns_the_name() {
	local lock
	use_nfs "$1"
	refute exists n2 "$FOLDER"
	start_gang 2
	lock=eviction.$(sed -n 's/^token //p' "$SERVED/leader").0.lock
	refute exists n2 "$FOLDER/$lock"
	send_to_all r1 STOP

	send r0 TERM
	wait_until test -e "$SERVED/$lock"
	refute exists n2 "$FOLDER/$lock"
	send_to_all r1 CONT

	wait_until -t 10 grep -q ^signal r1.log
	assert_saved r0 r1
	assert grep -q 'evicted by SIGTERM .* to rank 0 on n1' r1.out
	assert_server_has_no_folder
}

@test "version 3: a new file stays hidden from a member, and the eviction still arrives" {
	eviction_outruns_the_name 3
}

@test "version 4: a new file stays hidden from a member, and the eviction still arrives" {
	eviction_outruns_the_name 4
}

# Rank 1 starts again first, with the crashed attempt's files in its cache and on the server.
crashed_attempt_is_not_believed() {
	local name
	use_nfs "$1"
	touch r{0,1}.hold
	start_gang 2
	send r1 TERM
	wait_until is_in_state saving 0 1
	for name in r0 r1; do
		send_to_all "$name" KILL
		assert_exit "$name" 137
	done

	start_gang 2
	wait_until is_in_state running 0 1
	echo 0 | tee r{0,1}.end

	for name in r0 r1; do
		assert_exit "$name" 0
		assert_signals "$name" 0
	done
	assert_server_has_no_folder
}

@test "version 3: the files of a crashed attempt, with its eviction, are ignored" {
	crashed_attempt_is_not_believed 3
}

@test "version 4: the files of a crashed attempt, with its eviction, are ignored" {
	crashed_attempt_is_not_believed 4
}

stop_server_under_gang() {
	stop_nfs_server
	wait_until is_blocked n1 --uid alice
	wait_until is_blocked n2 --uid alice
}

outage_evicts_nobody() {
	local seconds=$((4 * LAB_PATIENCE))
	use_nfs "$1"
	start_gang 2 --heartbeat-timeout "${seconds}s"

	stop_server_under_gang
	sleep $((seconds + 1))
	start_nfs_server

	wait_for_beats 0 2
	wait_for_beats 1 2
	assert_signals r0 0
	assert_signals r1 0
	send r1 TERM
	assert_saved r0 r1
	assert grep -q 'evicted by SIGTERM .* to rank 1 on n2' r0.out
}

@test "version 3: a server that is stopped for longer than the heartbeat timeout evicts nobody" {
	outage_evicts_nobody 3
}

@test "version 4: a server that is stopped for longer than the heartbeat timeout evicts nobody" {
	outage_evicts_nobody 4
}

@test "a stopped server delays neither the signal nor the deadline" {
	use_nfs 4
	touch r0.hold
	start_gang 2 --checkpoint-timeout "$((2 * LAB_PATIENCE))s"
	stop_server_under_gang

	send r0 TERM
	send r1 TERM

	assert_exit r0 85 'save timed out'
	assert_signals r0 1
	assert_saved r1
}
