#!/usr/bin/env bats
# bats file_tags=forky
# Private folders beside NamespaceType=namespace/linux, where slurmstepd itself starts in the job's
# namespaces. Each test starts its own cluster.

load lib/common
load lib/plugin

teardown() {
	leave_nodes_idle
	stop_lab
}

# start_with_namespaces OPTIONS [START_CLUSTER_OPTION]...: OPTIONS are namespace.yaml's.
start_with_namespaces() {
	start_lab
	mkdir -p "$LAB/shared/slurm"
	echo "defaults: {auto_base_path: true, base_path: /var/ns, $1}" >"$LAB/shared/slurm/namespace.yaml"
	start_plugin_cluster n1 --conf NamespaceType=namespace/linux "${@:2}"
	configure_nodes
}

# private_files JOB: the files that the job has left in tidynode's folders, not in Slurm's.
private_files() {
	on n1 find /tmp /var/tmp /dev/shm -path "*/.tidynode-job-$1.*/contents/?" -printf %f
}

# The folders are private, but the job's segment is the node's, and goes with its owner's last job.
assert_only_ipc_is_shared() {
	local job
	job=$(start_job alice n1 'touch /tmp/a /var/tmp/b /dev/shm/c; segment 7 e')
	look='find /tmp /var/tmp /dev/shm -name "?" -printf %f; segment 7'

	assert_equal "$(step "$job" sh -c "$look")" abce
	assert_equal "$(alone sh -c "$look")" e
	assert_equal "$(private_files "$job")" b
	assert grep -q "job $job shares the node's IPC namespace" "$LAB/n1/var/log/slurmd.log"

	cancel_all_jobs
	refute on n1 segment 7
	assert_equal "$(holder '*' /var/tmp)$(holder '*' /run/tidynode/ipc)" ''
}

# ipc_findings: what the doctor says about the IPC namespace.
ipc_findings() {
	on n1 tidynode doctor --json | jq -r '.[] | select(.finding | startswith("private-ipc")) | .finding'
}

@test "Slurm keeps its folders, the plugin adds the rest, and MPI runs" {
	start_with_namespaces 'shared: false'

	assert_jobs_are_private

	assert_equal "$(private_files "$job")" b
	assert_equal "$(ipc_findings)" ''
	assert_mpi_runs 1 /var/tmp
	cancel_all_jobs
	assert_equal "$(holder '*' /var/tmp)$(holder '*' /run/tidynode/ipc)" ''
}

@test "with a pid namespace, shared mounts and other dirs, jobs are private and save" {
	start_with_namespaces 'shared: true, dirs: /var/tmp, clone_ns_flags: [CLONE_NEWPID]'

	assert_jobs_are_private

	assert_equal "$(private_files "$job")" ac
	assert_saves_once saver
	assert_saves_once 'srun saver'
}

@test "a private folder below one of Slurm's is left to Slurm" {
	start_with_namespaces 'dir_confs: [{path: /scratch, tmpfs: true}]'
	on n1 install -d /scratch/local
	configure_nodes "private { directories = {'/tmp', '/scratch/local'} }" "scratch { path = '/var/tmp/job_%j' }"

	job=$(start_job alice n1 'touch /tmp/a; mkdir /scratch/local; touch /scratch/local/b')

	assert_equal "$(private_files "$job")" a
	refute exists n1 /scratch/local/b
}

# Not with CLONE_NEWPID too: a user namespace cannot mount /proc where the lab covers drop_caches.
@test "in a user namespace a job runs without an IPC namespace, and the doctor says so" {
	start_with_namespaces 'clone_ns_flags: [CLONE_NEWUSER]'

	assert_only_ipc_is_shared

	assert_equal "$(ipc_findings)" private-ipc-in-user-namespace
}

@test "with RunInJob and shared mounts, jobs are private" {
	start_with_namespaces 'shared: true' --prolog-flags RunInJob
	configure_nodes 'scratch { tmpfs = yes  size = 1M }'

	assert_jobs_are_private

	assert_regex "$(alone sh -c 'df --output=size -BM "$SCRATCH"')" ' 1M$'
	assert_equal "$(ipc_findings)" ''
}

@test "with RunInJob and no shared mounts a job runs without an IPC namespace, and the doctor says so" {
	start_with_namespaces 'shared: false' --prolog-flags RunInJob

	assert_only_ipc_is_shared

	assert_equal "$(ipc_findings)" private-ipc-not-shared
	configure_nodes 'scratch { tmpfs = yes  size = 1M }'
	run on n1 tidynode doctor
	assert_output --partial "a folder's tmpfs does not limit them"
}
