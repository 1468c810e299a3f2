#!/usr/bin/env bats
# bats file_tags=host
# The end of a user's processes.

load lib/common
load lib/sweep

@test "the user's processes go with no wait for the grace, and others' stay" {
	local bobs roots
	start_sleeper alice
	bobs=$(start_sleeper bob)
	roots=$(start_sleeper root)
	assert_dry_run_foretells -g "$FOR_EVER" processes alice
	assert_total process=1
	assert_line 'process, removed: sleep'
	assert_equal "$(count_alive alice)" 0
	assert is_alive n1 "$bobs"
	assert is_alive n1 "$roots"
}

@test "a stopped process gets to handle SIGTERM" {
	spawn alice n1 bash -c 'trap ": >/tmp/saved" TERM; kill -STOP $$; exit'
	wait_until on n1 pgrep --runstates T
	sweep -g "$FOR_EVER" processes alice
	assert_success
	assert exists n1 /tmp/saved
}

@test "what a handler of SIGTERM starts is waited for, and not signalled" {
	spawn alice n1 bash -c 'trap "(sleep 0.5 && touch /tmp/saved) &" TERM; kill -STOP $$; exit'
	wait_until on n1 pgrep --runstates T
	sweep -g "$FOR_EVER" processes alice
	assert_total process=1
	assert exists n1 /tmp/saved
}

@test "the real uid decides" {
	local acting
	spawn root n1 setpriv --ruid alice sleep infinity
	acting=$(spawn root n1 setpriv --euid alice sleep infinity)
	wait_until eval '(($(on n1 pgrep --count --parent 1 --exact sleep) == 2))'
	sweep processes alice
	assert_total process=1
	assert is_alive n1 "$acting"
}

@test "root is refused" {
	sweep processes root
	assert_failure
	assert_line total
}

@test "the sweep spares itself and its ancestors" {
	run on n1 setpriv --ruid alice sh -pc 'sweep processes alice; echo alive'
	assert_total ''
	assert_line 'process, runs this cleanup: sh'
	assert_line alive
}

@test "processes of subordinate ids go when asked for" {
	by root 'echo alice:100000:65536 >/etc/subuid; setpriv --reuid 100005 litter sleepers 1'
	sweep -s processes alice
	assert_total process=1
}

@test "a user without processes costs no look at /proc" {
	run on n1 strace --trace %file sweep processes alice
	assert_total ''
	refute_output --regexp '"/proc(/[0-9]+)?"'
}

@test "many that ignore SIGTERM go, with few descriptors" {
	by alice 'litter sleepers 500'
	run on n1 prlimit --nofile=16 sweep -q processes alice
	assert_total process=500
	assert_equal "$(count_alive alice)" 0
}

@test "the same without pidfd_send_signal, or where seccomp refuses it" {
	for error in ENOSYS EPERM; do
		by alice 'litter sleepers 3'
		OLD_KERNEL=$error sweep processes alice
		assert_total process=3
		assert grep -q ' kill(.*SIGKILL' "$LAB/n1/var/log/strace"
	done
}

@test "a process that keeps forking and exiting goes" {
	by bob 'litter sleepers 100'
	start_in_group watched 'setpriv --reuid alice litter hopper'
	sweep -q -g 0 processes alice
	assert_success
	wait_until -t 10 is_empty watched
}

@test "a fork bomb goes" {
	# The limit counts a uid's processes on all of the host, other labs included.
	by root 'echo bomber:x:2999:2999::/:/bin/sh >>/etc/passwd'
	start_in_group watched 'prlimit --nproc=20 setpriv --reuid bomber litter bomb'
	sweep -q -g 0 processes bomber
	assert_success
	wait_until -t 10 is_empty watched
}

@test "a process whose main thread has ended goes" {
	start_headless alice outside
	sweep processes alice
	assert_total process=1
	assert_equal "$(count_alive alice)" 0
}

@test "a zombie is neither counted nor a survivor" {
	spawn root n1 sh -c 'setpriv --reuid alice sleep infinity & exec sleep infinity'
	wait_until on n1 pgrep --uid alice --exact sleep
	sweep processes alice
	assert_total process=1
	on n1 pgrep --uid alice --runstates Z
	sweep processes alice
	assert_total ''
}

# bats test_tags=debian13
@test "one that outlives SIGKILL is described" {
	[[ $CGROUP == v1 ]] || skip 'only the freezer of cgroup v1 can hold off SIGKILL'
	local pid
	pid=$(start_sleeper alice cold)
	freeze cold
	run on n1 unshare --mount sh -c "umount $(hierarchy); sweep -w 1000 processes alice"
	assert_failure
	assert_line --regexp "^survivor $pid \(sleep\) in state [DR] for [1-9][0-9]*s$"
	assert_output --partial 'timed out'
}

# bats test_tags=debian13
@test "a job is found and ended in a hierarchy that is mounted in an unusual place" {
	[[ $CGROUP == v1 ]] || skip 'v2 has one hierarchy, and this test is about choosing'
	start_sleeper alice slurm/uid_2001/job_7/step_0
	by root "mount --bind $(hierarchy) /mnt; umount $(hierarchy)"
	sweep job 7
	assert_total process=1
	refute exists n1 /mnt/slurm/uid_2001/job_7
}
