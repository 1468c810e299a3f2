#!/usr/bin/env bats
# bats file_tags=debian13,forky
# The plugin on clusters that are configured in other ways. Each test starts its own.

load lib/common
load lib/plugin

teardown() {
	leave_nodes_idle
	stop_lab
}

# start_with_tmpfs JOB_CONTAINER_LINE [START_CLUSTER_OPTION]...
start_with_tmpfs() {
	[[ ${LAB-} ]] || start_lab
	mkdir -p "$LAB/shared/slurm" "$LAB/n1/scratch/n1" # Debian's Slurm adds the node to BasePath
	echo "$1" >"$LAB/shared/slurm/job_container.conf"
	start_plugin_cluster n1 --conf JobContainerType=job_container/tmpfs "${@:2}"
	configure_nodes
}

# start_with_run_in_job [START_CLUSTER_OPTION]...: Slurm 24.11 sometimes starts such an Epilog as the
# job's user, unless job_container/tmpfs is configured. BasePath=none then keeps that from acting.
start_with_run_in_job() {
	if [[ $(slurmd -V) =~ \ 2[45]\. ]]; then
		start_with_tmpfs BasePath=none --prolog-flags Alloc,Contain,RunInJob "$@"
	else
		start_plugin_cluster n1 --prolog-flags Alloc,Contain,RunInJob "$@"
		configure_nodes
	fi
}

# bats test_tags=host
@test "job_container/tmpfs keeps its folders, and the plugin adds the rest" {
	start_with_tmpfs BasePath=/scratch

	assert_jobs_are_private

	assert_equal "$(on n1 find /scratch -path "*/$job/*" -name a -printf %f)" a
	assert_equal "$(on n1 find /tmp /dev/shm -name '[ac]')" ''

	folder=$(holder "$job" /var/tmp)
	on n1 mv "$folder" /var/tmp/aside
	run step "$job" true
	assert_output --partial "cannot mount the job's private /var/tmp: No such file or directory"
	on n1 mv /var/tmp/aside "$folder"

	end_job "$job"
	assert_equal "$(holder "$job" /var/tmp)" ''
}

@test "with job_container/tmpfs, a job that release 0.1.0 set up still gets its folders" {
	start_with_tmpfs BasePath=/scratch
	old=$(start_job alice n1 'touch /tmp/a /var/tmp/b')

	on n1 sh -ec "grep -q ^private_inode /run/tidynode/jobs/$old.*; sed -i /^private_inode/d /run/tidynode/jobs/$old.*"

	assert_equal "$(step "$old" find /tmp /var/tmp -name '?' -printf %f)" ab
}

@test "with EntireStepInNS, job_container/tmpfs keeps its folders and the plugin adds the rest" {
	start_with_tmpfs 'BasePath=/scratch EntireStepInNS=true'

	assert_jobs_are_private

	assert_equal "$(on n1 find /scratch -path "*/$job/*" -name a -printf %f)" a
	assert_equal "$(on n1 find /tmp /var/tmp /dev/shm -name '[abc]' -printf %f)" b
	assert_mpi_runs 1 /var/tmp
	end_job "$job"
	assert_equal "$(holder "$job" /var/tmp)" ''
}

# bats test_tags=host
@test "without cgroups or PrologFlags, and with the spool in /tmp, jobs are private and save" {
	start_plugin_cluster n1 --proctrack linuxproc --prolog-flags '' --conf SlurmdSpoolDir=/tmp/spool
	configure_nodes

	assert_jobs_are_private
	assert_saves_once saver
	assert_saves_once 'srun saver'
}

# bats test_tags=vm
@test "with RunInJob and SignalChildrenProcesses, jobs are private, save, and are cleaned up" {
	start_with_run_in_job --cgroup-conf SignalChildrenProcesses=yes

	assert_jobs_are_private
	assert_saves_once saver
	assert_saves_once 'srun saver'

	cancel_all_jobs
	assert_equal "$(holder '*' /tmp)$(holder '*' /run/tidynode/ipc)" ''
}

# Slurm's race cannot be won on cue, so a script changes the uid as Slurm would have.
@test "an Epilog that is started as the job's user drains the node, and the periodic check cleans up" {
	start_lab
	install /dev/stdin "$LAB/shared/epilog" <<-'EOF'
		#!/bin/sh
		exec /usr/bin/setpriv --reuid "$SLURM_JOB_UID" --regid "$SLURM_JOB_GID" --clear-groups \
			/usr/local/sbin/tidynode-epilog
	EOF
	start_with_run_in_job --no-hooks --conf Prolog=/usr/local/sbin/tidynode-prolog --conf Epilog=/shared/epilog
	is_cleaned_up() {
		on n1 tidynode check >/dev/null
		[[ -z $(holder "$job" /tmp)$(holder "$job" /run/tidynode/ipc) ]]
	}

	job=$(run_job alice n1 'touch /tmp/a')

	wait_until node_is n1 drained
	assert_equal "$(node_reason n1)" 'Epilog error'
	wait_until grep -q 'a hook must run as root' "$LAB/n1/var/log/syslog"
	assert exists n1 "$(holder "$job" /tmp)/contents/a"
	wait_until is_cleaned_up
	resume_node n1
}

@test "on a configless node the doctor reads the scripts that Slurm sent, and names the controller's files" {
	start_lab
	mkdir -p "$LAB/shared/slurm"
	install /dev/stdin "$LAB/shared/slurm/prolog.sh" <<<$'#!/bin/sh\nexec /usr/local/sbin/tidynode-prolog'
	export NODES=n1
	start_cluster --nodes n1 --no-hooks --conf SlurmctldParameters=enable_configless \
		--conf Prolog=prolog.sh --conf Epilog=/usr/local/sbin/tidynode-epilog
	configure_nodes
	slurm_daemon stop n1
	on n1 umount --lazy /etc/slurm
	on n1 /src/tests/lab/as-service slurmd -N n1 --conf-server ctl </dev/null
	wait_until exists n1 /run/slurm/conf/slurm.conf
	assert_names_controller() {
		run on n1 sh -c "tidynode doctor --json | jq -r '.[] | .finding + \" \" + .where'"
		assert_line "no-periodic-check the controller's slurm.conf, then run scontrol reconfigure"
		assert_line "private-without-plugin the controller's plugstack.conf, then run scontrol reconfigure"
		refute_output --regexp 'conf-cache|/run/slurm|prolog-not'
	}

	assert_names_controller
	alone true # From now on tidynode uses the path that slurmd gave the hooks.
	assert_names_controller
}
