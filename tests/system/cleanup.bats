#!/usr/bin/env bats
# bats file_tags=host,debian13,forky
# What the Epilog removes, and what it leaves alone.

load lib/common
load lib/cleanup

setup_file() {
	start_cluster --nodes n1
}

# bats test_tags=vm
@test "all that a job leaves goes, and the same things of another user and of root stay" {
	leave_mess bob other
	leave_mess root system
	job=$(start_job alice n1 'mess make inside /scratch/alice/job_$SLURM_JOB_ID')
	leave_mess alice outside
	assert_mess intact inside "/scratch/alice/job_$job"

	end_job "$job"

	assert_mess gone inside "/scratch/alice/job_$job"
	assert_mess gone outside
	assert_mess intact other
	assert_mess intact system
	refute exists n1 "/scratch/alice/job_$job"
	wait_until background_work_is_done
	assert_equal "$(on n1 find /scratch -user alice -name 'inside*')" ''
}

@test "a process that ignores SIGTERM goes, and a stopped one gets to handle it" {
	stubborn=$(spawn alice n1 env --ignore-signal=TERM sleep infinity)
	stopped=$(spawn alice n1 bash -c 'trap "echo >~/handled; exit" TERM; kill -STOP $$; sleep 1000')
	wait_until on n1 pgrep --session "$stopped" --runstates T
	configure_also "processes { grace = $((3 * LAB_PATIENCE))s }"

	run_job alice n1 true

	refute is_alive n1 "$stubborn"
	refute is_alive n1 "$stopped"
	assert exists n1 /home/alice/handled
}

@test "an exempt user keeps shell and files, but not the job's scratch" {
	configure_also 'exempt_users = {carol}'
	leave_mess carol login

	job=$(run_job carol n1 'touch /scratch/carol/job_$SLURM_JOB_ID/file')

	assert_mess intact login
	refute exists n1 "/scratch/carol/job_$job"
	assert_scope "$job" user skipped exempt
}

# bats test_tags=vm
@test "what a killed slurmstepd leaves in the job's cgroup goes, though the user has another job" {
	other=$(queue_job alice n1 'mess make other')
	job=$(start_job alice n1 'sleep infinity & echo $! >orphan.pid')
	wait_for_start "$other"
	orphan=$(<"$LAB/home/alice/orphan.pid")
	on n1 pkill -KILL --full "^slurmstepd: \[$job\."
	assert is_alive n1 "$orphan"

	cancel_job "$job"

	refute is_alive n1 "$orphan"
	assert_mess intact other
	assert_equal "$(hook_event n1 epilog "$job" "any(.items[]; .id == $orphan)")" true
}

@test "nothing is touched beyond a symlink, a bind mount, a hard link or a dead mount" {
	job=$(start_job alice n1 'mkdir -p ~/work; echo data >~/work/thesis')
	on n1 install -o alice /etc/passwd /etc/alice.conf
	for folder in /var/tmp/traps "/scratch/alice/job_$job/traps"; do
		as alice n1 sh -ec "mkdir -p $folder/home $folder/dead; cd $folder; touch own; ln -s /etc etc"
		on n1 install -o bob /etc/passwd "${folder:0:8}/bob"
		on n1 ln "${folder:0:8}/bob" "$folder/linked"
		on n1 mount --bind /home/alice "$folder/home"
		on n1 stuck-mount "$folder/dead"
	done

	end_job "$job"
	wait_until background_work_is_done

	assert_equal "$(hook_event n1 epilog "$job" '[.exit, .duration_ms < 40000]')" '[0,true]'
	refute exists n1 /var/tmp/traps/own
	refute exists n1 /var/tmp/traps/etc
	assert exists n1 /var/tmp/traps/linked
	assert exists n1 /etc/alice.conf
	assert exists n1 /home/alice/work/thesis
	assert on n1 cmp /etc/passwd /var/tmp/bob
	assert on n1 cmp /etc/passwd /scratch/bob
}

@test "a user with an HTCondor job here loses nothing" {
	session=$(start_session_under condor_starter alice)
	leave_mess alice work

	job=$(run_job alice n1 true)

	assert is_alive n1 "$session"
	assert_mess intact work
	assert_regex "$(hook_event n1 epilog "$job" .scopes.user.why)" HTCondor
}

@test "an HTCondor job that starts while the name service is asked loses nothing" {
	configure_also 'exempt_groups = {bob}'
	spawn root n1 strace --follow-forks --output=/shared/lookup --trace-path=/etc/group \
		--trace=openat --inject=openat:signal=STOP:when=1 hook epilog "$UNKNOWN_JOB" alice
	lookup=$(wait_until grep 'stopped by SIGSTOP' "$LAB/shared/lookup")

	start_session_under condor_starter alice
	as alice n1 touch /tmp/work
	on n1 kill -CONT "${lookup%% *}" || true # a slow machine may have run out of patience
	wait_until background_work_is_done

	assert exists n1 /tmp/work
	assert_scope "$UNKNOWN_JOB" user owed 'HTCondor|name service'
}

@test "a login counts with logins = keep, and only then" {
	session=$(start_session_under sshd alice)
	leave_mess alice work

	configure_also 'logins = keep'
	run_job alice n1 true
	assert is_alive n1 "$session"
	assert_mess intact work

	configure_also
	run_job alice n1 true
	refute is_alive n1 "$session"
	assert_mess gone work
}

# bats test_tags=vm
@test "a user with a process in one of protect_cgroups loses nothing" {
	configure_also "protect_cgroups = {'/services/*'}"
	service=$(spawn alice n1 sleep infinity)
	move_to_cgroup n1 "$service" services/notebook
	leave_mess alice work

	run_job alice n1 true

	assert is_alive n1 "$service"
	assert_mess intact work
}

@test "an unknown cgroup layout leaves the ledger no proof, and its processes alone" {
	group=slurm_n1/allocation-7
	on n1 test -d /sys/fs/cgroup/freezer || group=system.slice/n1_slurmstepd.scope/allocation-7
	run_job bob n1 true
	process=$(spawn alice n1 sleep infinity)
	move_to_cgroup n1 "$process" "$group"
	leave_mess alice work

	end_job_without_controller freeze thaw
	assert_mess intact work
	assert_scope "$UNKNOWN_JOB" user owed "cgroup layout.*$group"

	settle_debts
	assert_mess gone work
	assert is_alive n1 "$process"
}
