#!/usr/bin/env bats
# ssh and sbcast where Slurm makes /tmp, in namespaces that pam_slurm_adopt and slurmd join.

load lib/common
load lib/plugin
load lib/ssh

teardown() {
	leave_nodes_idle
	stop_lab
}

# start_with_setting LINE FILE CONTENTS: LINE is for slurm.conf, and FILE lies beside that.
start_with_setting() {
	start_lab
	mkdir -p "$LAB/shared/slurm"
	echo "$3" >"$LAB/shared/slurm/$2"
	start_plugin_cluster n1 --conf "$1"
	configure_nodes
	start_sshd n1
}

assert_session_is_in_job() {
	job=$(start_job alice n1 'touch /tmp/a /var/tmp/b /dev/shm/c /dev/mqueue/d; segment 7 e')

	assert_equal "$(session n1 "$LOOK")" abcde
	assert_equal "$(session n1 'echo $SCRATCH')" "/scratch/alice/job_$job.n1"
}

# bats test_tags=debian13
@test "with the manual's settings sbcast reaches the job's /tmp, and a session sees all its folders" {
	start_with_setting JobContainerType=job_container/tmpfs job_container.conf \
		$'AutoBasePath=true\nBasePath=/var/spool/job-tmp'

	assert_session_is_in_job

	as alice ctl sbcast --jobid "$job" /bin/true /tmp/sent
	step "$job" /tmp/sent
	step "$job" --bcast=/tmp/too /bin/true
}

# bats test_tags=forky
@test "a session sees all its folders in Slurm's pid namespace" {
	start_with_setting NamespaceType=namespace/linux namespace.yaml \
		'defaults: {auto_base_path: true, base_path: /var/ns, clone_ns_flags: [CLONE_NEWPID]}'

	assert_session_is_in_job
}
