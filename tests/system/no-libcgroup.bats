#!/usr/bin/env bats
# bats file_tags=matrix
# The build with LIBCGROUP=no, as for Enterprise Linux 9 and SLES.

load lib/common
load lib/cleanup

setup_file() {
	export BUILD=${BUILD:-build}/no-libcgroup
	env -u MAKEFLAGS -u MAKELEVEL make --silent -C "$CHECKOUT" CFLAGS=-O0 WERROR=1 LIBCGROUP=no stage
}

# Each test opens its own lab.
setup() {
	:
}

teardown() {
	show_logs
	stop_lab
}

@test "a job is cleaned up on a node that has no libcgroup" {
	start_cluster --nodes n1
	on n1 find /usr/lib -maxdepth 2 -name 'libcgroup*' -delete
	configure n1 <<<'mode = enforce'
	leave_mess alice stray
	assert_mess intact stray

	run_job alice n1 true

	assert_mess gone stray
	assert node_is n1 idle
}

@test "jobs' cgroups are thawed, emptied and removed" {
	bats "$CHECKOUT"/tests/system/sweep-cgroups.bats
}

@test "a hierarchy is found wherever it is mounted, and a container's part of it is not taken for another" {
	local group=system.slice/slurmstepd.scope/job_7/step_0 own containers
	start_machine n1 --cgroup v2
	configure n1 <<<$'mode = enforce\nscopes = {job}'
	own=$(spawn alice n1 sleep infinity)
	containers=$(spawn alice n1 sleep infinity)
	move_to_cgroup n1 "$own" "$group"
	move_to_cgroup n1 "$containers" "docker/inner/${group/job_7/job_8}"
	on n1 sh -ec 'mount --mkdir --bind /sys/fs/cgroup "/mnt/control groups"
		mount --mkdir --bind /sys/fs/cgroup/docker/inner /mnt/container
		umount /sys/fs/cgroup'

	assert_equal "$(on n1 tidynode status --json | jq -c '[.jobs[].job]')" '[7]'

	run_hook n1 epilog 7 alice

	refute is_alive n1 "$own"
	# With no job left in the whole hierarchy, the search goes on to the next mount.
	assert_equal "$(on n1 tidynode status --json | jq -c '[.jobs[].job]')" '[]'
	assert is_alive n1 "$containers"
}
