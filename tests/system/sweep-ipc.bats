#!/usr/bin/env bats
# bats file_tags=host
# System V objects and POSIX queues.

load lib/common
load lib/sweep

ONE_OF_EACH='segments=1 semaphores=1 message_queues=1 posix_queues=1'
PINS=/run/tidynode/ipc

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
	assert_dry_run_foretells clean alice
	assert_total "$ONE_OF_EACH"
	assert_line 'bytes 4096'
	assert_owners bob bob bob root root root
	assert_tree /dev/mqueue .bob .root
}

@test "an object goes that is the only one on the node" {
	local make total
	while IFS=: read -r make total; do
		by alice "$make" </dev/null
		clean alice
		assert_total "$total=1"
	done <<-EOF
		ipcmk --shmem 1:segments
		ipcmk --semaphore 1:semaphores
		ipcmk --queue:message_queues
		touch /dev/mqueue/.hidden:posix_queues
	EOF
}

@test "root is refused" {
	leave_one_of_each root
	clean root
	assert_line --regexp '^scope user skipped'
	sweep_tool ipc root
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
	clean alice
	assert_total segments=1
}

@test "a segment that is still attached is counted once" {
	local segment
	by alice 'litter ipc 1'
	segment=$(on n1 ipcs -m | awk '/^0x/ { print $2 }')
	spawn root n1 python3 -c \
		"import ctypes; libc = ctypes.CDLL(None); libc.shmat($segment, 0, 0); libc.pause()"
	wait_until eval "on n1 ipcs -m -i $segment | grep -q nattch=1"
	clean alice
	assert_line "removed segment $segment"
	clean alice
	assert_total ''
}

@test "POSIX queues go where /dev/mqueue is not mounted, and no mount is left" {
	local before after
	by alice 'touch /dev/mqueue/alices'
	by bob 'touch /dev/mqueue/bobs'
	on n1 umount /dev/mqueue
	before=$(on n1 cat /proc/mounts)
	clean alice
	after=$(on n1 cat /proc/mounts)
	on n1 mount -t mqueue mqueue /dev/mqueue
	assert_total posix_queues=1
	assert_equal "$after" "$before"
	assert_tree /dev/mqueue bobs
}

# start_job_with_own_ipc JOB: the Prolog pins the job's namespace in $PINS.
start_job_with_own_ipc() {
	configure_also 'scopes = {job}' 'private { directories = {} }'
	by root 'echo required /usr/local/lib/slurm/spank_tidynode.so >/etc/slurm/plugstack.conf'
	run_hook n1 prolog "$1" alice
}

# in_namespace PIN COMMANDS: as root, with that namespace's queues in /dev/mqueue.
in_namespace() {
	on n1 nsenter --ipc="$1" unshare --mount sh -ec "mount -t mqueue mqueue /dev/mqueue; $2"
}

@test "a job's namespace is emptied whoever owns what, and the node's is not" {
	leave_one_of_each alice
	start_job_with_own_ipc 7
	by root "touch /mnt/pin; mount --bind $PINS/.*[0-9] /mnt/pin"
	in_namespace /mnt/pin 'litter ipc 1; touch /dev/mqueue/queue'
	assert_dry_run_foretells epilog 7
	assert_total "$ONE_OF_EACH"
	run in_namespace /mnt/pin 'ls -A /dev/mqueue; ipcs | sed -n /^0x/p'
	assert_success
	assert_output ''

	local job=7 wrong
	start_job_with_own_ipc 8
	start_job_with_own_ipc 9
	for wrong in /proc/1/ns/ipc /etc/passwd; do
		job=$((job + 1))
		by root "pin=\$(echo $PINS/.*[^0-9]$job.*); umount \$pin; mount --bind $wrong \$pin"
		epilog "$job"
		assert_failure
		assert_line --regexp '^scope job owed'
	done
	assert_owners alice alice alice
	assert_tree /dev/mqueue .alice
}
