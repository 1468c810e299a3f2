#!/usr/bin/env bats
# bats file_tags=debian13
# The plugin on clusters that are configured in other ways. Each test starts its own.

load lib/common
load lib/plugin

teardown() {
	leave_nodes_idle
	stop_lab
}

# Leave a file and a segment in a batch job, and find them in a step but not in another job.
assert_jobs_are_private() {
	job=$(start_job alice n1 'touch /tmp/a /var/tmp/b /dev/shm/c /dev/mqueue/d; segment 7 e')
	look='find /tmp /var/tmp /dev/shm /dev/mqueue -name "?" -printf %f; segment 7 2>&1 || true'

	assert_equal "$(step "$job" sh -c "$look")" abcde
	assert_equal "$(alone sh -c "$look")" 'no such segment'
}

# assert_saves_once COMMAND: where Slurm sends SIGTERM to every descendant, which saver would die of.
assert_saves_once() {
	cd "$LAB/home/alice" || return
	rm -f app.log
	job=$(submit alice --checkpoint-signal=USR1 --wrap "$1 app; echo next line")
	wait_until grep -qs ready app.log

	cancel_job "$job"

	assert_equal "$(grep -cE '^(signal|saved)$' app.log)" 2
	run job_output alice "$job"
	assert_output --regexp 'SIGUSR1 to pid [0-9]+; save confirmed'
	refute_line 'next line'
}

# bats test_tags=host
@test "job_container/tmpfs keeps its folders, and the plugin adds the rest" {
	start_lab
	mkdir -p "$LAB/shared/slurm" "$LAB/n1/scratch/n1" # Debian's Slurm adds the node to BasePath
	echo BasePath=/scratch >"$LAB/shared/slurm/job_container.conf"
	start_plugin_cluster n1 --conf JobContainerType=job_container/tmpfs
	configure_nodes

	assert_jobs_are_private

	assert_equal "$(on n1 find /scratch -path "*/$job/*" -name a -printf %f)" a
	assert_equal "$(on n1 find /tmp /dev/shm -name '[ac]')" ''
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
	start_plugin_cluster n1 --prolog-flags Alloc,Contain,RunInJob \
		--cgroup-conf SignalChildrenProcesses=yes
	configure_nodes

	assert_jobs_are_private
	assert_saves_once saver
	assert_saves_once 'srun saver'

	cancel_all_jobs
	assert_equal "$(holder '*' /tmp)$(holder '*' /run/tidynode/ipc)" ''
}
