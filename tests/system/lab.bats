#!/usr/bin/env bats
# bats file_tags=matrix,forky
# The lab itself: the other tests are only safe and meaningful if these hold.

load lib/common

teardown() {
	show_logs
	stop_lab
}

@test "a machine shares no namespace and no cgroup with the host" {
	start_machine solo
	for namespace in mnt pid ipc uts cgroup net; do
		inside=$(on solo readlink "/proc/self/ns/$namespace")
		refute [ "$inside" = "$(readlink "/proc/self/ns/$namespace")" ]
	done
	for group in "$LAB"/cgroup.*; do
		assert grep -qrx --include cgroup.procs "$(<"$LAB/solo/init.pid")" "$group/"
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
	start_lab_for $!
	start_machine solo
	init=$(<"$LAB/solo/init.pid")
	groups=$(realpath "$LAB"/cgroup.*)
	# The hardest to be rid of: SIGKILL does not reach what cgroup v1 has frozen.
	[[ ! -e $LAB/cgroup.v1 ]] || echo FROZEN >"$LAB/cgroup.v1/solo/freezer.state"

	kill -KILL %sleep

	wait_until test ! -e "$LAB"
	wait_until test ! -e "/proc/$init"
	for group in $groups; do
		refute test -e "$group"
	done
}

# bats test_tags=forky-vm
@test "a lab holds no more processes than its limit, and says that it has reached it" {
	LAB_PIDS=50 start_machine solo
	as alice solo litter sleepers 30

	run -1 as alice solo litter sleepers 30
	assert_output --partial 'fork: Resource temporarily unavailable'
	run "$CHECKOUT/tests/lab/lab" close
	assert_output --partial 'its limit on processes'
}

# bats test_tags=forky-vm
@test "a lab holds no more memory than its limit, and a full tmpfs leaves it some" {
	LAB_MEMORY_MIB=64 start_machine solo
	for folder in / /tmp /dev /dev/shm /usr/local; do
		run -1 on solo fallocate --length 17M "$folder/file"
		assert_output --partial 'No space left'
	done

	on solo dd if=/dev/zero of=/dev/null bs=16M count=1
	run -137 on solo dd if=/dev/zero of=/dev/null bs=128M count=1
	run "$CHECKOUT/tests/lab/lab" close
	assert_output --partial 'its limit on memory'
}

@test "a benchmark that the machine cannot hold is skipped, and its row says why" {
	start_lab
	cd "$CHECKOUT"
	BENCH_ROWS=$BATS_TEST_TMPDIR/rows bash -euc 'source tests/bench/lib.bash
		make_room 10 10 && row small 1 2 "< 3" && cat "$LAB/cgroup.pids/pids.max" >>"$BENCH_ROWS"
		make_room "$(</proc/sys/kernel/pid_max)" 0 || row processes 1 - "< 3"
		make_room 0 $((2 ** 30)) || row memory - - "< 3"'

	run cat "$BATS_TEST_TMPDIR/rows"
	assert_line --index 0 --regexp '^small.*met$'
	assert_line --index 1 $((LAB_PIDS + 10))
	assert_line --index 2 --regexp '^processes.*met, skipped: it needs [0-9]+ pids, over half of'
	assert_line --index 3 --regexp $'^memory.*\tskipped: it needs [0-9]+ MiB of memory'
}

@test "a limit that is no number opens no lab" {
	LAB_PIDS=many run -1 "$CHECKOUT/tests/lab/lab" open $$
	assert_output --partial "must be positive numbers, not 'many'"
}

@test "a stored pid that has passed to another process is neither entered nor killed" {
	start_machine solo
	sleep infinity 3>&- &
	echo $! >"$LAB/solo/init.pid"
	run -1 on solo true
	run -1 stop_machine solo
	assert_output --partial 'solo is not running'

	echo $! >"$LAB/switch.pid"
	run -1 start_machine other
	assert_output --partial 'does not name an open lab'
	stop_lab
	kill %sleep
}

@test "a lab whose keeper was killed is removed when it is closed" {
	start_machine solo
	lab=$LAB
	groups=$(realpath "$LAB"/cgroup.*)
	read_pid switch "$LAB/switch.pid"
	# The switch's parent is unshare, whose parent is the keeper.
	keeper=$(ps -o ppid= -p "$(ps -o ppid= -p "${switch?}" | xargs)")
	assert [ "/proc/${keeper// /}/fd/4" -ef "$LAB" ]
	kill -KILL "$keeper"

	stop_lab

	for path in "$lab" $groups; do
		refute test -e "$path"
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
