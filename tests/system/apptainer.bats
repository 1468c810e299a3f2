#!/usr/bin/env bats
# bats file_tags=matrix
# The real Apptainer, without setuid, in a job that is killed.

load lib/common
load lib/plugin
load lib/containers

readonly APPTAINER="env PATH=$LAB_CACHE/apptainer/bin:/usr/bin apptainer --silent"

setup_file() {
	"$CHECKOUT/tests/lab/apptainer"
	start_plugin_cluster n1
	let_users_mount_proc n1
	make_root_folder root
	as alice ctl sh -c "$APPTAINER build image.sif root"
}

teardown() {
	leave_nodes_idle
}

assert_killed_job_leaves_nothing() {
	local start="$APPTAINER instance start image.sif service"

	kill_container_job "$start; $APPTAINER exec --writable-tmpfs --bind /shared image.sif sh -c '$WORK'"

	assert_equal "$(leftovers)" ''
	run_job alice n1 "$start; $APPTAINER exec instance://service sh -c true"
}

@test "by default no process, mount or file is left, and the next container starts" {
	configure n1 <<<'mode = enforce'
	assert_killed_job_leaves_nothing
}

@test "nor with private folders and scratch" {
	configure_nodes "scratch { path = '/scratch/job_%j' }"
	assert_killed_job_leaves_nothing
}
