#!/usr/bin/env bats
# bats file_tags=host
# Leftovers of less usual kinds: what must go although it is hard to remove, and what must stay.

load lib/common
load lib/cleanup

setup_file() {
	start_cluster --nodes n1
}

# fuse_mount USER FOLDER: as fusermount would make it, and with its server gone.
fuse_mount() {
	as "$1" n1 mkdir -p "$2"
	on n1 bash -ec 'exec 7<>/dev/fuse
		mount -i -t fuse -o "fd=7,rootmode=40000,user_id=$1,group_id=$1" app "$0"' \
		"$2" "$(uid_of "$1")"
}

# hold_lock USER PYTHON: print the pid of a process that has run PYTHON, and waits.
hold_lock() {
	local pid
	pid=$(spawn "$1" n1 python3 -Sc "import fcntl, os, signal; $2; os.execvp('sleep', ['sleep', '1d'])")
	wait_until on n1 grep -qx sleep "/proc/$pid/comm"
	echo "$pid"
}

@test "the user's dead FUSE mounts go with their files, and another's stay" {
	fuse_mount alice /tmp/.mount_app
	fuse_mount alice /var/tmp/deep/squash
	fuse_mount bob /tmp/bobs
	configure_also 'processes { enabled = no }'
	run_hook n1 epilog "$UNKNOWN_JOB" alice
	assert on n1 findmnt --types fuse --nocanonicalize --mountpoint /tmp/.mount_app

	configure_also
	run_hook n1 epilog "$UNKNOWN_JOB" alice

	assert_equal "$(on n1 findmnt --noheadings --types fuse --output TARGET)" /tmp/bobs
	assert_equal "$(on n1 ls -A /tmp /var/tmp | xargs)" '/tmp: bobs /var/tmp:'
}

@test "what another user's job has locked stays and is owed, and goes after that job" {
	as alice n1 sh -ec 'mkdir -m 777 /tmp/cache /tmp/cache/dir; cd /tmp/cache
		touch flock fcntl free dir/inside'
	job=$(start_job bob n1 'cd /tmp/cache; exec 7<flock 8<dir; flock -s 7; flock -s 8')
	hold_lock bob "file = os.open('/tmp/cache/fcntl', 0); os.set_inheritable(file, True); fcntl.lockf(file, fcntl.LOCK_SH)"

	run_hook n1 epilog "$UNKNOWN_JOB" alice
	assert_equal "$(on n1 find /tmp/cache -type f -printf '%P\n' | sort | xargs)" 'dir/inside fcntl flock'
	assert_scope "$UNKNOWN_JOB" user owed 'another process has locked it'

	end_job "$job"
	refute exists n1 /tmp/cache
}

@test "a locked file is not aged, since a job may have started and locked it" {
	configure_also "sweep '/tmp' { max_age = 1s }" 'age_interval = 1s'
	as alice n1 touch /tmp/locked /tmp/old
	holder=$(spawn bob n1 sh -c 'exec </tmp/locked; flock --shared 0; exec sleep infinity')
	wait_until on n1 grep -qx sleep "/proc/$holder/comm"

	wait_until eval 'on n1 tidynode check; ! exists n1 /tmp/old'
	wait_until background_work_is_done
	assert exists n1 /tmp/locked
}

@test "kept scratch in a swept folder is not aged, and does not count as an owed cleanup" {
	configure_also "scratch { path = '/tmp/job_%j'  max_keep = 1h }" "sweep '/tmp' { max_age = 1s }" \
		"metrics { file = '/run/tidynode.prom' }" 'age_interval = 1s'
	run_hook n1 prolog "$UNKNOWN_JOB" alice SPANK_TIDYNODE_KEEP_SCRATCH_MS=3600000
	as alice n1 touch "/tmp/job_$UNKNOWN_JOB/result"
	run_hook n1 epilog "$UNKNOWN_JOB" alice
	as alice n1 touch /tmp/old

	wait_until eval 'on n1 tidynode check; ! exists n1 /tmp/old'
	wait_until background_work_is_done
	assert exists n1 "/tmp/job_$UNKNOWN_JOB/result"
	assert on n1 grep -qx 'tidynode_owed_cleanups 0' /run/tidynode.prom
}

@test "a container counts as HTCondor's job while HTCondor runs one here, and only then" {
	starter=$(start_session_under condor_starter bob)
	container=$(start_session_under containerd-shim alice)
	run_hook n1 epilog "$UNKNOWN_JOB" alice
	assert is_alive n1 "$container"
	assert_scope "$UNKNOWN_JOB" user owed HTCondor

	on n1 pkill -KILL --exact condor_starter
	on n1 kill -KILL "$starter"
	wait_until not on n1 pgrep --exact condor_starter
	as bob n1 cp /bin/sleep condor_starter
	spawn bob n1 ./condor_starter infinity
	wait_until on n1 pgrep --exact condor_starter
	run_hook n1 epilog "$UNKNOWN_JOB" alice
	refute is_alive n1 "$container"
}

@test "files on hugetlbfs go at once, from a swept folder and from scratch" {
	on n1 sh -ec 'mkdir -p /mnt/huge; mount -t hugetlbfs -o mode=1777 none /mnt/huge'
	configure_also "sweep '/mnt/huge' {}" "scratch { path = '/mnt/huge/job_%j' }"
	run_hook n1 prolog "$UNKNOWN_JOB" alice
	as alice n1 touch /mnt/huge/pages "/mnt/huge/job_$UNKNOWN_JOB/pages"
	as bob n1 touch /mnt/huge/bobs
	run_hook n1 epilog "$UNKNOWN_JOB" alice

	left=$(on n1 ls -A /mnt/huge)
	on n1 umount /mnt/huge
	assert_equal "$left" bobs
}
