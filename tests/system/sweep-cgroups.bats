#!/usr/bin/env bats
# bats file_tags=host
# Processes in Slurm's cgroups, which the tests make in the kernel's real hierarchies. The link to
# this file runs it on v2 also where the host has both versions.

load lib/common
load lib/sweep

if [[ ${BATS_TEST_FILENAME##*/} == *v2* ]]; then
	CGROUP=v2
fi
if [[ $CGROUP == v1 ]]; then
	TOP=slurm_n1 JOBS=slurm_n1/uid_2001 LISTED_UID=2001
else
	TOP=system.slice/n1_slurmstepd.scope JOBS=$TOP LISTED_UID=null
fi
JOB_7=$JOBS/job_7
JOB_8=$JOBS/job_8

# status_of JQ_FILTER
status_of() {
	on n1 tidynode status --json | jq --compact-output "$1"
}

# bats test_tags=libslurm
@test "a process inside another job stays, even if its main thread has ended" {
	run_hook n1 prolog 8 bob
	start_sleeper alice "$JOB_8/step_0"
	start_headless alice "$JOB_8/step_1"
	assert_dry_run_foretells clean alice
	assert_total ''
	assert_regex "${foretold?}" 'kept process litter: [[:print:]]*job'
	assert_equal "$(count_alive alice)" 2
}

# bats test_tags=libslurm
@test "a frozen process goes, and its neighbour stays frozen" {
	local bobs
	start_sleeper alice cold/inner
	bobs=$(start_sleeper bob cold/inner)
	freeze cold
	clean alice
	assert_total processes=1
	assert_equal "$(count_alive alice)" 0
	assert is_alive n1 "$bobs"
	on n1 grep -qrE 'FROZEN|frozen 1' --include freezer.state --include cgroup.events \
		"$(hierarchy)/cold/inner"
}

@test "a job's cgroup is emptied whatever the uid, and removed; another job's is not" {
	local other
	start_sleeper alice "$JOB_7/step_0/user"
	start_sleeper root "$JOB_7/step_1"
	start_headless bob "$JOB_7/step_2"
	other=$(start_sleeper alice "${JOB_7}7/step_0")
	configure_also 'scopes = {job}'
	assert_dry_run_foretells epilog 7
	assert_total processes=3
	refute exists n1 "$(hierarchy)/$JOB_7"
	assert is_alive n1 "$other"
}

@test "a suspended job is thawed, so that it gets its SIGTERM" {
	start_sleeper alice "$JOB_7/step_0"
	freeze "$JOB_7/step_0"
	configure_also 'scopes = {job}' "processes { grace = $FOR_EVER }"
	epilog 7
	assert_total processes=1
}

@test "a process that keeps forking and exiting goes from a job's cgroup" {
	start_in_group "$JOB_7" 'setpriv --reuid alice litter hopper'
	configure_also 'scopes = {job}' 'processes { grace = 0 }'
	epilog 7
	assert_done
	wait_until -t 10 eval 'not exists n1 "$(hierarchy)/$JOB_7" || is_empty "$JOB_7"'
}

@test "inside the job, the sweep spares slurmstepd and its own kin, but no impostor" {
	local stepd kin impostor
	on n1 cp /bin/sleep /tmp/slurmstepd
	stepd=$(spawn root n1 /tmp/slurmstepd infinity)
	impostor=$(spawn alice n1 /tmp/slurmstepd infinity)
	wait_until eval '(($(on n1 pgrep --count slurmstepd) == 2))'
	join_group "$stepd" "$JOB_7/step_extern/slurm"
	join_group "$impostor" "$JOB_7/hook"
	kin=$(start_sleeper root "$JOB_7/hook")

	configure_also 'scopes = {job}'
	put n1 /mnt/in-job <<<"echo 0 >$(hierarchy)/$JOB_7/hook/cgroup.procs; \"\$@\"; echo alive"
	UNDER='sh -e /mnt/in-job' epilog 7
	assert_total processes=1
	assert_line alive
	assert is_alive n1 "$stepd"
	assert is_alive n1 "$kin"
	refute is_alive n1 "$impostor"
}

@test "a job in which something runs is listed with its uid, and an empty one is still found" {
	assert_equal "$(status_of '[.jobs, .problems]')" '[[],[]]'

	by root "mkdir -p $(hierarchy)/{$JOB_8/step_0,$TOP/system,$TOP/empty}"
	start_sleeper alice "$JOB_7/step_0/user/task_0"
	assert_equal "$(status_of '[[.jobs[] | .job, .uid, .known_by[]], .problems]')" \
		"[[7,$LISTED_UID,\"cgroup\"],[]]"

	configure_also 'scopes = {job}'
	epilog 8
	refute exists n1 "$(hierarchy)/$JOB_8"
}

@test "a process in a part of Slurm's tree that we cannot place makes the layout unknown" {
	start_sleeper alice "$TOP/allocation-7/step_0"
	assert_regex "$(status_of '.problems[]')" "layout.*/$TOP/allocation-7\""
}
