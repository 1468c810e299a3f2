#!/usr/bin/env bats
# bats file_tags=host
# System V objects and POSIX queues.

load lib/common
load lib/sweep

ONE_OF_EACH='segment=1 semaphores=1 message queue=1 POSIX queue=1'

# leave_one_of_each USER
leave_one_of_each() {
	by "$1" "litter ipc 1; touch /dev/mqueue/.$1"
}

# assert_owners USER...: of the System V objects that are left, one for each.
assert_owners() {
	assert_equal "$(on n1 ipcs | awk '/^0x/ { print $3 }' | sort | xargs)" "$*"
}

@test "the user's objects go, and others' stay" {
	for user in alice bob root; do
		leave_one_of_each "$user"
	done
	assert_dry_run_foretells ipc alice
	assert_total "$ONE_OF_EACH"
	assert_line 'bytes 4096'
	assert_owners bob bob bob root root root
	assert_tree /dev/mqueue .bob .root
}

@test "root is refused" {
	leave_one_of_each root
	sweep ipc root
	assert_failure
	assert_owners root root root
}

@test "a segment that the user gave away goes" {
	as alice n1 python3 - <<-'EOF'
		import ctypes, struct
		libc = ctypes.CDLL(None)
		owned_by_root = struct.pack("5i", 0, 0, 0, 0, 0) + bytes(200)
		assert libc.shmctl(libc.shmget(0, ctypes.c_size_t(1), 0o600), 1, owned_by_root) == 0
	EOF
	assert_owners root
	sweep ipc alice
	assert_total segment=1
}

@test "a segment that is still attached is counted once" {
	by alice 'litter ipc 1'
	spawn root n1 python3 -c 'import ctypes; libc = ctypes.CDLL(None); libc.shmat(0, 0, 0); libc.pause()'
	wait_until eval "on n1 ipcs -m -i 0 | grep -q nattch=1"
	sweep ipc alice
	assert_line 'segment, removed: '
	sweep ipc alice
	assert_total ''
}

@test "POSIX queues go where /dev/mqueue is not mounted, and no mount is left" {
	local mounts
	by alice 'touch /dev/mqueue/alices'
	by bob 'touch /dev/mqueue/bobs'
	on n1 umount /dev/mqueue
	mounts=$(on n1 cat /proc/mounts)
	sweep ipc alice
	assert_total 'POSIX queue=1'
	assert_equal "$(on n1 cat /proc/mounts)" "$mounts"
	on n1 mount -t mqueue mqueue /dev/mqueue
	assert_tree /dev/mqueue bobs
}

@test "a job's namespace is emptied whoever owns what, and the node's is not" {
	leave_one_of_each alice
	by root 'touch /run/pin; unshare --ipc=/run/pin --mount sh -ec "
		litter ipc 1; mount -t mqueue mqueue /mnt; touch /mnt/queue"'
	assert_dry_run_foretells ipc-namespace /run/pin
	assert_total "$ONE_OF_EACH"
	sweep ipc-namespace /run/pin
	assert_total ''

	for pin in /proc/1/ns/ipc /etc/passwd; do
		sweep ipc-namespace "$pin"
		assert_failure
	done
	assert_owners alice alice alice
	assert_tree /dev/mqueue .alice
}
