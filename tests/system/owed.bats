#!/usr/bin/env bats
# bats file_tags=host,forky
# A cleanup that cannot be done now is done later, and never to a job that has come since.

load lib/common
load lib/cleanup

setup_file() {
	# A requeued job waits until its credential has expired.
	start_cluster --nodes n1 --conf "AuthInfo=cred_expire=$((10 * LAB_PATIENCE))"
}

# A job that fails unless its scratch folder is empty, and leaves a file there.
JOB_IN_SCRATCH='cd /scratch/alice/job_$SLURM_JOB_ID; test -z "$(ls -A)"; touch run${SLURM_RESTART_COUNT-0}'

# requeue JOB: and wait for its Epilog.
requeue() {
	rm "$LAB/shared/job-$1.waiting"
	on ctl scontrol requeue "$1"
	wait_until job_is "$1" PENDING
}

# With the group file of n1 replaced by what COMMAND makes, alice's cleanup waits for its return.
assert_owed_without_groups() {
	configure_also 'exempt_groups = {bob}' "deadline = $((4 * LAB_PATIENCE))s"
	leave_mess alice work

	on n1 sh -ec "mv /etc/group /etc/group.real; $1 /etc/group"
	run on n1 timeout $((15 * LAB_PATIENCE)) hook epilog "$UNKNOWN_JOB" alice
	on n1 sh -ec 'rm -d /etc/group; mv /etc/group.real /etc/group'

	assert_success
	assert_mess intact work
	assert_scope "$UNKNOWN_JOB" user owed 'group|name'

	configure_also 'exempt_groups = {bob}'
	settle_debts
	assert_mess gone work
}

# add_to_scratch_as_it_goes TOP SCRATCH: a late file must leave the node in service, and go later.
add_to_scratch_as_it_goes() {
	run_hook n1 prolog "$UNKNOWN_JOB" alice
	fill alice "$2/many"
	spawn root n1 slowly hook epilog "$UNKNOWN_JOB" alice
	on n1 timeout $((60 * LAB_PATIENCE)) bash -s "$1" <<-'EOF'
		until left=$(find "$1" -type f | wc -l) && ((left > 0 && left < 300)); do
			sleep 0.1
		done
		find "$1" -name many -prune -execdir touch many/late \;
	EOF
	wait_until background_work_is_done
	assert node_is n1 idle
	assert_regex "$(on n1 find "$1" -type f)" '/late$'

	on n1 tidynode check
	wait_until background_work_is_done
	assert_equal "$(on n1 find "$1" -type f)" ''
}

@test "after a typing error nothing goes, until it is mended" {
	run_job bob n1 true
	configure_also '# The second line is wrong.' 'exempt_user = {alice}'
	job=$(start_job alice n1 'touch /scratch/alice/job_$SLURM_JOB_ID/file')
	leave_mess alice work

	end_job "$job"
	assert_mess intact work
	assert exists n1 "/scratch/alice/job_$job/file"
	assert node_is n1 idle
	wait_until grep -q 'test.conf:2:.*exempt_user' "$LAB/n1/var/log/syslog"

	configure_also
	settle_debts
	assert_mess gone work
	refute exists n1 "/scratch/alice/job_$job"
}

@test "the last valid configuration serves even if it is larger than one file may be" {
	for file in 1 2; do
		echo "sweep '/large$file' { keep = {$(seq --format '%04000g' --separator , 150)} }" |
			put n1 "/etc/tidynode/conf.d/large$file.conf"
	done
	run_hook n1 prolog $((UNKNOWN_JOB + 1)) bob
	configure_also 'not a configuration'

	run_hook n1 prolog "$UNKNOWN_JOB" alice

	assert exists n1 "/scratch/alice/job_$UNKNOWN_JOB"
}

@test "scratch in memory that is written to as it goes is owed, and drains nothing" {
	configure_also "scratch { path = '/dev/shm/jobs/%j' }" "sweep '/dev/shm' { enabled = no }"
	add_to_scratch_as_it_goes /dev/shm/jobs "/dev/shm/jobs/$UNKNOWN_JOB"
	assert_scope "$UNKNOWN_JOB" job owed 'not empty'
}

@test "scratch in the trash that is written to as it goes drains nothing either" {
	add_to_scratch_as_it_goes /scratch "/scratch/alice/job_$UNKNOWN_JOB"
}

@test "a later run finishes what a killed Epilog had begun" {
	run_hook n1 prolog "$UNKNOWN_JOB" alice
	leave_mess alice work
	fill alice /tmp/many
	tracer=$(spawn root n1 slowly hook epilog "$UNKNOWN_JOB" alice)
	wait_until is_half_swept /tmp/many

	on n1 pkill -KILL --parent "$tracer"
	wait_until background_work_is_done
	assert exists n1 /tmp/many

	settle_debts
	refute exists n1 /tmp/many
	assert_mess gone work
}

@test "a user who may be exempt keeps everything while the name service hangs" {
	assert_owed_without_groups mkfifo
}

@test "a user who may be exempt keeps everything while the name service fails" {
	assert_owed_without_groups mkdir
}

@test "a member of an exempt group keeps everything" {
	configure_also 'exempt_groups = {bob}'
	leave_mess bob work
	job=$(run_job bob n1 true)
	assert_mess intact work
	assert_scope "$job" user skipped exempt
}

@test "with the controller down, the job's scratch goes and the rest is owed" {
	leave_mess alice work

	end_job_without_controller stop start
	assert_mess intact work
	assert_scope "$UNKNOWN_JOB" user owed controller

	settle_debts
	assert_mess gone work
}

@test "an Epilog that leaves its user's cleanup to another job leaves an older debt for it too" {
	leave_mess alice work
	end_job_without_controller stop start
	run_hook n1 prolog $((UNKNOWN_JOB + 1)) alice
	run_hook n1 prolog $((UNKNOWN_JOB + 2)) alice

	run_hook n1 epilog $((UNKNOWN_JOB + 1)) alice
	assert exists n1 "/var/lib/tidynode/owed/user.$(uid_of alice)"

	run_hook n1 epilog $((UNKNOWN_JOB + 2)) alice
	assert_mess gone work
	refute exists n1 "/var/lib/tidynode/owed/user.$(uid_of alice)"
}

@test "an Epilog that leaves the idle scope to another job leaves an older debt for it too" {
	put n1 /etc/tidynode/conf.d/idle.conf <<<'idle { drop_caches = yes }'
	on n1 truncate --size 0 /proc/sys/vm/drop_caches
	end_job_without_controller stop start
	assert_scope "$UNKNOWN_JOB" idle owed controller
	run_hook n1 prolog $((UNKNOWN_JOB + 1)) alice
	run_hook n1 prolog $((UNKNOWN_JOB + 2)) bob

	run_hook n1 epilog $((UNKNOWN_JOB + 1)) alice
	assert exists n1 /var/lib/tidynode/owed/idle

	run_hook n1 epilog $((UNKNOWN_JOB + 2)) bob
	assert_equal "$(on n1 cat /proc/sys/vm/drop_caches)" 3
	refute exists n1 /var/lib/tidynode/owed/idle
}

@test "a requeued job gets clean scratch, and the old run's debt does not touch the new one" {
	job=$(start_job alice n1 "$JOB_IN_SCRATCH")
	configure_also 'not a configuration'
	requeue "$job"
	assert exists n1 "/scratch/alice/job_$job/run0"
	configure_also

	wait_for_start "$job"
	leave_mess alice work
	settle_debts
	assert_equal "$(on n1 ls "/scratch/alice/job_$job")" run1
	assert_mess intact work

	end_job "$job"
	refute exists n1 "/scratch/alice/job_$job"
	assert_mess gone work
}

@test "the reaper of a requeued job's old run does not touch the new one" {
	scratch=/scratch/alice/job_$UNKNOWN_JOB
	run_hook n1 prolog "$UNKNOWN_JOB" alice
	fill alice "$scratch/old"
	spawn root n1 slowly hook epilog "$UNKNOWN_JOB" alice
	wait_until grep -q 'tidynode-epilog' "$LAB/n1/var/log/syslog"

	run_hook n1 prolog "$UNKNOWN_JOB" alice SLURM_JOB_RESTART_COUNT=1
	assert_equal "$(on n1 ls -A "$scratch")" ''
	fill alice "$scratch/old"
	wait_until background_work_is_done

	refute is_half_swept "$scratch"
	assert_equal "$(on n1 find /scratch -type f -user alice | wc -l)" 300
}

@test "a slurm.conf on a mount that never answers holds up no hook" {
	configure_also "deadline = $((5 * LAB_PATIENCE))s" 'drain { timeout = 1s }'
	leave_mess alice work
	on n1 mkdir -p /mnt/slurm
	server=$(on n1 stuck-mount /mnt/slurm)

	run on n1 timeout $((30 * LAB_PATIENCE)) sh -ec "for hook in prolog epilog; do
		hook \$hook $UNKNOWN_JOB alice SLURM_CONF=/mnt/slurm/slurm.conf; done"
	on n1 sh -c "kill $server; umount --lazy /mnt/slurm"

	assert_success
	assert_scope "$UNKNOWN_JOB" user owed 'slurm.conf'
	assert_mess intact work
	configure_also
	settle_debts
	assert_mess gone work
}

@test "a check removes the half-written records of a killed hook, and not those of a live one" {
	run_job alice n1 true
	on n1 touch /run/tidynode/jobs/.{1,4194304}.draft

	on n1 tidynode check
	assert_equal "$(on n1 ls -A /run/tidynode/jobs)" .1.draft
}

@test "without the libslurm that they were built for, the hooks run and say what is wrong" {
	leave_mess alice work
	run on n1 unshare --mount sh -ec "mount --bind /dev/null \$(realpath /usr/lib/*/libslurm.so)
		hook prolog $UNKNOWN_JOB alice; hook epilog $UNKNOWN_JOB alice"

	assert_success
	assert_scope "$UNKNOWN_JOB" user owed 'rebuild tidynode.*libslurm'
	assert_mess intact work
}
