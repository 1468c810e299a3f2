#!/usr/bin/env bats
# bats file_tags=host,debian13,forky
# The lab itself: the other tests are only safe and meaningful if these hold.

load lib/common

teardown() {
	show_logs
	stop_lab
}

@test "a machine shares no namespace with the host" {
	start_machine solo
	for namespace in mnt pid ipc uts cgroup net; do
		inside=$(on solo readlink "/proc/self/ns/$namespace")
		refute [ "$inside" = "$(readlink "/proc/self/ns/$namespace")" ]
	done
	assert_equal "$(on solo stat -f -c %T /proc/sys/vm/drop_caches)" tmpfs
}

@test "a machine has users, a syslog, and a disk that outlasts a power cut" {
	start_machine solo
	as heidi solo touch /tmp/file /var/tmp/file
	as alice solo logger --tag tidynode hello
	wait_until syslog solo

	stop_machine solo
	refute on solo true
	start_machine solo

	assert exists solo /var/tmp/file
	refute exists solo /tmp/file
}

@test "a lab goes, processes and all, when its owner is killed" {
	sleep infinity 3>&- &
	owner=$!
	LAB=$("$CHECKOUT/tests/lab/lab" open "$owner")
	export LAB
	start_machine solo
	init=$(<"$LAB/solo/init.pid")
	groups=$(realpath "$LAB"/cgroup.v?)
	# The hardest to be rid of: SIGKILL does not reach what cgroup v1 has frozen.
	[[ ! -e $LAB/cgroup.v1 ]] || echo FROZEN >"$LAB/cgroup.v1/solo/freezer.state"

	kill -KILL "$owner"

	wait_until test ! -e "$LAB"
	wait_until test ! -e "/proc/$init"
	for group in $groups; do
		refute test -e "$group"
	done
}

@test "a job spans the nodes, and the daemons can be restarted" {
	start_cluster --no-hooks --nodes 'n2 gpu7=n1.example.org'
	job=$(start_job alice n2)
	for machine in ctl n2; do
		slurm_daemon stop "$machine"
		slurm_daemon start "$machine"
	done
	end_job "$job"
	assert job_is "$job" COMPLETED

	run as bob ctl srun --nodes 2 hostname
	assert_line n2
	assert_line n1.example.org
}
