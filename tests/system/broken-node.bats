#!/usr/bin/env bats
# bats file_tags=host,forky
# A node that is known to be broken takes no job, until the same thing has been tried and has worked.

load lib/common
load lib/drains

export NODE=n1

setup_file() {
	start_cluster --nodes n1 --conf RebootProgram=/bin/true --conf ResumeTimeout=600 \
		--conf SchedulerParameters=batch_sched_delay=0,sched_interval=1,nohold_on_prolog_fail \
		--plugstack 'required /usr/local/lib/slurm/spank_tidynode.so'
}

# action NAME KEYS SCRIPT: print an action. It logs its name and Slurm's variables to /run/ran.
action() {
	put n1 "/run/broken.$1" 755 <<-EOF
		#!/bin/sh
		echo $1 \$SLURM_SCRIPT_CONTEXT \$SLURM_JOB_GPUS >>/run/broken.ran
		$3
	EOF
	echo "action '$1' { run = {'/run/broken.$1'}  $2 }"
}

# Fails while a GPU of the job is broken.
readonly RESET_GPU='! [ -e "/run/broken-$SLURM_JOB_GPUS" ]'

ran() {
	on n1 cat /run/broken.ran | paste -sd ,
}

@test "an action is tried again with its hook's variables, whatever it does for other jobs" {
	configure_also "$(action reset 'after = job' "$RESET_GPU")"
	blow 3
	blow 4
	for gpu in 3 4 5; do
		run_hook n1 prolog "900$gpu" alice
	done
	run -1 run_hook n1 epilog 9003 alice SLURM_JOB_GPUS=3
	run -1 run_hook n1 epilog 9004 alice SLURM_JOB_GPUS=4 \
		"SLURM_JOB_COMMENT=$(printf %020000d 0)"
	run_hook n1 epilog 9005 alice SLURM_JOB_GPUS=5
	assert_equal "$(on n1 find /var/lib/tidynode/variables -type f -printf '%u %m\n' | uniq)" 'root 600'

	mend 3
	run -1 check
	assert_drained 'tidynode: action reset after job 9004 .*'
	mend 4
	run -0 check
	assert in_service
	assert_regex "$(ran)" ',reset epilog_slurmd 4$'
	assert_equal "$(on n1 ls /var/lib/tidynode/variables)" ''
}

@test "the actions of a job whose Epilog never ran get its Prolog's variables" {
	configure_also "$(action reset 'after = job' "$RESET_GPU")"
	run_hook n1 prolog 9001 alice SLURM_JOB_GPUS=3
	run -0 check
	assert_equal "$(ran)" 'reset epilog_slurmd 3'
}

@test "a late action waits while another job has one of its GPUs" {
	configure_also "$(action reset 'after = job' "$RESET_GPU")"
	run_hook n1 prolog 9001 alice SLURM_JOB_GPUS=2,3
	job=$(start_job bob n1)
	# The lab's node has no GPUs for Slurm to name.
	on n1 sh -c 'sed -i "1a variable SLURM_JOB_GPUS=3,4" /var/lib/tidynode/variables/job.$0.*' "$job"
	run -0 check
	refute exists n1 /run/broken.ran

	end_job "$job"
	assert_regex "$(ran)" 'reset epilog_slurmd 2,3$'
}

@test "an action before a job that is tried again after it is undone again" {
	configure_also "$(action start 'before = job' "$RESET_GPU")" "$(action stop 'after = job' true)"
	blow 3
	run -1 run_hook n1 prolog 9001 alice SLURM_JOB_GPUS=3
	run_hook n1 epilog 9001 alice SLURM_JOB_GPUS=3
	refute in_service

	mend 3
	run -0 check
	assert in_service
	assert_equal "$(ran)" \
		'start prolog_slurmd 3,stop epilog_slurmd 3,start prolog_slurmd 3,stop epilog_slurmd 3'
}

@test "with resume = no a drain stays until an administrator lifts it" {
	configure_also "$(action reset 'after = job  resume = no' "$RESET_GPU")"
	blow 3
	run -1 run_hook n1 epilog 9001 alice SLURM_JOB_GPUS=3
	mend 3
	run -0 check
	run -0 check
	assert_drained 'tidynode: recovered, but it is to be resumed by hand; was: action reset .*'

	resume_node n1
	run_job alice n1 true
	configure_also "$(fuse gpu)"
	blow gpu
	run -1 check
	mend gpu
	run -0 check
	assert in_service
}

@test "an event with resume = no drains the node even if it is over before the controller answers" {
	configure_also "$(fuse gpu 'failures = 1  resume = no')" 'drain { timeout = 100ms }'
	blow gpu
	run -1 on n1 env SLURM_CONF=/nowhere tidynode check
	mend gpu
	configure_also "$(fuse gpu 'failures = 1  resume = no')"
	check || true
	assert_drained "$GPU_FAULT; resume by hand"
}

@test "a Prolog lets no job past a fault, and lets it past one that has just been fixed" {
	configure_also "$(fuse gpu)"
	blow gpu
	run -1 check
	resume_node n1
	job=$(submit alice --wrap 'touch /shared/ran')
	wait_until not in_service
	wait_until job_is "$job" PENDING
	assert_drained "$GPU_FAULT"
	refute exists n1 /shared/ran
	cancel_job "$job"

	mend gpu
	resume_node n1
	run_job alice n1 true
	assert in_service
}

clock_is_past() {
	((EPOCHSECONDS > $1))
}

has_flag() {
	[[ $(node_flags) =~ $1 ]]
}

@test "no job runs after a reboot that the fault outlasts, and the node is back once that is gone" {
	configure_also "$(fuse gpu)"
	blow gpu
	run -1 check
	job=$(submit alice --wrap 'touch /shared/ran')
	on ctl scontrol reboot ASAP n1
	wait_until -t 90 has_flag REBOOT_ISSUED
	run -1 check

	slurm_daemon stop n1
	on n1 rm -rf /run/tidynode
	# Slurm takes a node for rebooted only if it booted in a later second than it was told to.
	wait_until clock_is_past $((EPOCHSECONDS + 1))
	on n1 /src/tests/lab/as-service slurmd -b -N n1 </dev/null
	wait_until not has_flag 'REBOOT|DOWN'
	# Some releases keep the drain. The others send the job, which the Prolog refuses.
	wait_until not in_service
	wait_until job_is "$job" PENDING
	refute exists n1 /shared/ran

	mend gpu
	run -0 check
	assert in_service
}

@test "no hook reads what waits for the memory of a stuck process" {
	pid=$(hang alice stat)
	run -1 on n1 strace -f -y -o /shared/epilog.trace -e trace=openat hook epilog 9001 alice

	assert_drained "tidynode: job 9001 left pid $pid .*"
	assert grep -q "/proc/$pid/status>" "$LAB/shared/epilog.trace"
	refute grep -E "/proc/$pid/(cmdline|environ|maps)" "$LAB/shared/epilog.trace"
}

@test "with the default waits, a cleanup that is owed drains for a process that cannot be killed" {
	configure n1 <<<'mode = enforce'
	pid=$(hang alice stat)
	# It is owed, and has had no SIGKILL yet.
	configure_also 'mode = enforse'
	run_hook n1 epilog 9001 alice
	configure_also

	wait_until -t 90 eval 'check; ! in_service'
	assert_drained "tidynode: job 9001 left pid $pid \(stat\) in state D for (1[5-9]|[2-9][0-9])s"
}

@test "with private folders, a temporary folder that is read-only takes no job until it is mended" {
	configure_also 'private {}'
	on n1 mount -o remount,bind,ro /var/tmp
	job=$(submit alice --wrap true)
	wait_until not in_service
	wait_until job_is "$job" PENDING
	run -1 check
	on n1 mount -o remount,bind,rw /var/tmp
	assert_drained "tidynode: job $job could not be set up: .* private /var/tmp: Read-only file system"

	run -0 check
	on ctl scontrol update "JobId=$job" StartTime=now
	wait_until job_is "$job" 'RUNNING|COMPLETING|COMPLETED'
}
