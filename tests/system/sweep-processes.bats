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
	configure_also "processes { grace = $FOR_EVER }"
	assert_dry_run_foretells clean alice
	assert_total processes=1
	assert_line 'removed process sleep'
	assert_equal "$(count_alive alice)" 0
	assert is_alive n1 "$bobs"
	assert is_alive n1 "$roots"
}

@test "a stopped process gets to handle SIGTERM" {
	spawn alice n1 bash -c 'trap ": >~/saved" TERM; kill -STOP $$; exit'
	wait_until on n1 pgrep --runstates T
	configure_also "processes { grace = $FOR_EVER }"
	clean alice
	assert_done
	assert exists n1 /home/alice/saved
}

@test "what a handler of SIGTERM starts is waited for, and not signalled" {
	spawn alice n1 bash -c 'trap "(sleep 0.5 && touch ~/saved) &" TERM; kill -STOP $$; exit'
	wait_until on n1 pgrep --runstates T
	configure_also "processes { grace = $FOR_EVER }"
	clean alice
	assert_total processes=1
	assert exists n1 /home/alice/saved
}

@test "the real uid decides" {
	local acting
	spawn root n1 setpriv --ruid alice sleep infinity
	acting=$(spawn root n1 setpriv --euid alice sleep infinity)
	wait_until eval '(($(on n1 pgrep --count --parent 1 --exact sleep) == 2))'
	clean alice
	assert_total processes=1
	assert is_alive n1 "$acting"
}

@test "root is refused" {
	clean root
	assert_line --regexp '^scope user skipped'
	assert_line total
	sweep_tool processes root
	assert_failure
	assert_line total
}

@test "the sweep spares itself and its ancestors" {
	local under='setpriv --ruid alice sh -p /mnt/parent'
	put n1 /mnt/parent <<<'"$@" && echo alive >&2'
	UNDER=$under clean alice --dry-run
	assert_line --regexp '^kept process sh: .*cleanup'
	UNDER=$under clean alice
	assert_total ''
	assert_line alive
}

@test "processes of subordinate ids go when asked for" {
	by root 'echo alice:100000:65536 >/etc/subuid; setpriv --reuid 100005 litter sleepers 1'
	configure_also 'subuids = yes'
	clean alice
	assert_total processes=1
}

@test "a user without processes costs no look at /proc" {
	UNDER='strace --follow-forks --output /var/log/strace --trace %file' clean alice
	assert_total ''
	refute grep -E '"/proc(/[0-9]+)?"' "$LAB/n1/var/log/strace"
}

@test "many that ignore SIGTERM go, with few descriptors" {
	by alice 'litter sleepers 500'
	UNDER='prlimit --nofile=16' clean alice
	assert_total processes=500
	assert_equal "$(count_alive alice)" 0
}

@test "the same without pidfd_send_signal, or where seccomp refuses it" {
	for error in ENOSYS EPERM; do
		by alice 'litter sleepers 3'
		OLD_KERNEL=$error clean alice
		assert_total processes=3
		assert grep -q ' kill(.*SIGKILL' "$LAB/n1/var/log/strace"
	done
}

@test "a process that keeps forking and exiting goes" {
	by bob 'litter sleepers 100'
	start_in_group watched 'setpriv --reuid alice litter hopper'
	configure_also 'processes { grace = 0 }'
	clean alice
	assert_done
	wait_until -t 10 is_empty watched
}

@test "a fork bomb goes" {
	# The limit counts a uid's processes on all of the host, other labs included.
	by root 'echo bomber:x:2999:2999::/:/bin/sh >>/etc/passwd'
	start_in_group watched 'prlimit --nproc=20 setpriv --reuid bomber litter bomb'
	configure_also 'processes { grace = 0 }'
	clean bomber
	assert_done
	wait_until -t 10 is_empty watched
}

@test "a process whose main thread has ended goes" {
	start_headless alice outside
	clean alice
	assert_total processes=1
	assert_equal "$(count_alive alice)" 0
}

@test "a zombie is neither counted nor a survivor" {
	spawn root n1 sh -c 'setpriv --reuid alice sleep infinity & exec sleep infinity'
	wait_until on n1 pgrep --uid alice --exact sleep
	clean alice
	assert_total processes=1
	on n1 pgrep --uid alice --runstates Z
	clean alice
	assert_total ''
}

# bats test_tags=debian13
@test "one that outlives SIGKILL is described" {
	[[ $CGROUP == v1 ]] || skip 'only the freezer of cgroup v1 can hold off SIGKILL'
	local pid
	pid=$(start_sleeper alice cold)
	freeze cold
	configure_also 'processes { kill_wait = 1s }'
	put n1 /mnt/hide-freezer <<<"umount $(hierarchy); exec \"\$@\""
	UNDER='unshare --mount sh -e /mnt/hide-freezer' clean alice
	assert_failure
	assert_line --regexp '^survived process sleep'
	assert_line --regexp "^problem .* $pid .*sleep.* [DR] .* [1-9][0-9]*s"
	assert_line --regexp '^scope user owed'
}

# bats test_tags=debian13
@test "a job is found and ended in a hierarchy that is mounted in an unusual place" {
	[[ $CGROUP == v1 ]] || skip 'v2 has one hierarchy, and this test is about choosing'
	start_sleeper alice slurm/uid_2001/job_7/step_0
	configure_also 'scopes = {job}'
	put n1 /tmp/move-freezer <<<"mount --bind $(hierarchy) /mnt; umount $(hierarchy); exec \"\$@\""
	UNDER='unshare --mount sh -e /tmp/move-freezer' epilog 7
	assert_total processes=1
	refute exists n1 "$(hierarchy)/slurm/uid_2001/job_7"
}
