#!/usr/bin/env bats
# bats file_tags=host,debian13,forky
# The Epilog finds a job's cgroup under each name that Slurm gives it. No one Slurm makes them all,
# so the tests make the groups themselves, in the kernel's real hierarchies.

load lib/common
load lib/cleanup

SLUID=s8FXJCCS3F9Z00
OTHER_SLUID=s8FXJCCS3F9Z01

setup() {
	start_lab
}

teardown() {
	show_logs
	stop_lab
}

# assert_found GROUP OTHER_JOBS_GROUP: job 7 is emptied, down to its tasks, and only it.
assert_found() {
	local own other
	start_machine n1 --cgroup v2
	configure n1 <<<$'mode = enforce\nscopes = {job}'
	own=$(spawn alice n1 sleep infinity)
	other=$(spawn alice n1 sleep infinity)
	move_to_cgroup n1 "$own" "$1/step_0/user/task_0"
	move_to_cgroup n1 "$other" "$2/step_0/user/task_0"

	run_hook n1 epilog 7 alice SLURM_JOB_SLUID="$SLUID"

	refute is_alive n1 "$own"
	assert is_alive n1 "$other"
}

@test "by job id" {
	assert_found system.slice/slurmstepd.scope/job_{7,77}
}

@test "by SLUID" {
	assert_found system.slice/slurmstepd.scope/{"$SLUID","$OTHER_SLUID"}
}

@test "under the node's own scope" {
	assert_found system.slice/{n1,n2}_slurmstepd.scope/job_7
}

@test "in another slice" {
	assert_found slurm.slice/slurmstepd.scope/job_{7,8}
}
