#!/usr/bin/env bats
# bats file_tags=debian13,forky
# The example applications, evicted by a real Slurm in each of its ways.

load lib/common
load lib/walk

setup_file() {
	start_preempting_cluster
}

teardown() {
	[[ ${BATS_TEST_COMPLETED-} ]] || tail -v "$LAB"/home/alice/*-"$BATS_TEST_NUMBER"/output
	show_logs
	on ctl scancel --user bob
	cancel_all_jobs
}

# start_walk FORM NODES LINE
start_walk() {
	local folder=$1-$BATS_TEST_NUMBER
	job_in[$folder]=$(submit_walk "$folder" --nodes "$2" <<<"$3 \"\$@\"")
	ranks_in[$folder]=$2
}

# start_walks exec|srun: the examples side by side, in each form that docs/eviction.md gives.
start_walks() {
	local folder
	declare -gA job_in ranks_in
	start_walk single 1 "$1 tidynode-evict ~/random-walk"
	start_walk gang 3 'trap : TERM; srun --kill-on-bad-exit tidynode-evict --lock-dir . ~/random-walk'
	start_walk python 1 "$1 tidynode-evict $EXAMPLES/random-walk.py"
	start_walk nested 3 "source $EXAMPLES/random-walk.sbatch $EXAMPLES/random-walk.py"
	for folder in "${!job_in[@]}"; do
		wait_until walks_have_started "$folder" "${ranks_in[$folder]}"
	done
}

assert_walks_resume() {
	local job folder
	for job in "${job_in[@]}"; do
		rerun_soon "$job"
	done
	for folder in "${!job_in[@]}"; do
		wait_until job_is "${job_in[$folder]}" COMPLETED
		assert walk_was_resumed "$folder" "${ranks_in[$folder]}"
		refute grep -E 'evict: warning|save (failed|timed|never)' "$LAB/home/alice/$folder/output"
		assert_equal "$(find "$LAB/home/alice/$folder" -name '*tidynode*')" ''
	done
}

# bats test_tags=host
@test "jobs that are preempted with GraceTime save at its start, and resume" {
	start_walks srun

	submit bob --partition urgent --nodes 3 --exclusive --wrap true

	assert_walks_resume
}

has_started() {
	(($(walk_output "$1" | grep -c 'starts at') == $2))
}

@test "Slurm holds a job that saves in its fifth GraceTime, unless the wrapper has --requeue" {
	local plain=plain-$BATS_TEST_NUMBER own=own-$BATS_TEST_NUMBER round
	local walk="\$HOME/random-walk $WALK_STEPS \$((SLURM_RESTART_COUNT < 5 ? 50000 : 0))"
	held=$(submit_walk "$plain" <<<"srun tidynode-evict $walk")
	job=$(submit_walk "$own" <<<"srun tidynode-evict --requeue $walk")

	for round in 1 2 3 4 5; do
		wait_until has_started "$plain" "$round"
		wait_until has_started "$own" "$round"
		submit bob --partition urgent --nodes 3 --exclusive --wrap true
		((round == 5)) || rerun_soon "$held"
		rerun_soon "$job"
	done

	wait_until job_is "$held" REQUEUE_HOLD
	wait_until grep -q 'ends at' "$LAB/home/alice/$own/output"
	assert_equal "$(walk_output "$own" | grep 'ends at')" "$(undisturbed_result 1)"
}

# bats test_tags=host
@test "jobs that are requeued by hand resume" {
	start_walks exec

	on ctl scontrol requeue "${job_in[@]}"

	assert_walks_resume
}

# bats test_tags=host
@test "jobs that are stopped by their time limit resume" {
	start_walks exec

	for job in "${job_in[@]}"; do
		on ctl scontrol update "JobId=$job" EndTime=now+5
	done

	assert_walks_resume
	assert_equal "$(grep -l 'DUE TO TIME LIMIT' "$LAB"/home/alice/*-"$BATS_TEST_NUMBER"/output | wc -l)" 4
}

# bats test_tags=host
@test "jobs that are cancelled save, and stay cancelled" {
	start_walks exec

	on ctl scancel "${job_in[@]}"

	wait_until queue_is_empty
	for folder in "${!job_in[@]}"; do
		assert job_is "${job_in[$folder]}" CANCELLED
		assert_equal "$(walk_output "$folder" | grep -c 'saves at')" "${ranks_in[$folder]}"
	done
}

# bats test_tags=host
@test "when only one task is signalled, all save, the script stops and the job is requeued" {
	folder=script-$BATS_TEST_NUMBER
	job=$(submit_walk "$folder" --nodes 3 <<-'EOF'
		exec tidynode-evict --lock-dir . bash -c \
			'srun --kill-on-bad-exit tidynode-evict ~/random-walk "$@"; echo next line' - "$@"
	EOF
	)
	wait_until walks_have_started "$folder" 3

	on n3 kill -TERM "$(on n3 pgrep --oldest --exact tidynode-evict)"

	wait_until is_requeued "$job"
	assert_equal "$(walk_output "$folder" | grep -c 'saves at')" 3
	# The other tasks hear from the lock file, or first from the signal that srun passes on.
	causes='by (SIGTERM .*rank 2 on n3|SIGUSR1 .*rank [01] on n[12]);.*confirmed'
	assert_equal "$(walk_output "$folder" | grep -cE "$causes")" 4
	# The task itself and the script have no other way to hear.
	assert test "$(walk_output "$folder" | grep -c 'by SIGTERM .*rank 2 on n3.*confirmed')" -ge 2
	refute grep 'next line' "$LAB/home/alice/$folder/output"
}

# bats test_tags=host
@test "a task that fails under --kill-on-bad-exit fails the job, which is not rerun" {
	folder=failing-$BATS_TEST_NUMBER
	job=$(submit_walk "$folder" --nodes 3 <<-EOF
		source $EXAMPLES/random-walk.sbatch bash -c 'exec saver r\$SLURM_PROCID'
	EOF
	)
	for rank in 0 1 2; do
		wait_until grep -qs ready "$LAB/home/alice/$folder/r$rank.log"
	done

	echo 3 >"$LAB/home/alice/$folder/r1.end"

	wait_until job_is "$job" FAILED
	assert grep -q 'first failure: rank 1 on n2 exited with code 3' "$LAB/home/alice/$folder/output"
	assert_equal "$(find "$LAB/home/alice/$folder" -name '*tidynode*')" ''
}

# bats test_tags=host
@test "a plain line of a batch script gets a warning that says what to write" {
	folder=plain-$BATS_TEST_NUMBER
	job=$(submit_walk "$folder" <<<'tidynode-evict true; srun tidynode-evict true; exec tidynode-evict true')

	wait_for_job "$job"

	run walk_output "$folder"
	assert_output --regexp "^tidynode-evict: warning: [^"$'\n'"]*'exec tidynode-evict \.\.\.' or 'srun [^"$'\n'"]*$"
}

# bats test_tags=host
@test "a batch script that has asked for four tasks is a gang of one" {
	job=$(submit alice --ntasks 4 --overcommit --wrap 'exec tidynode-evict --lock-dir locks -- echo done')

	wait_until job_is "$job" COMPLETED
	assert_equal "$(job_output alice "$job")" 'done'
}

# What a shell has that runs as rank 1 of 2, in a step of another job, or under HTCondor.
LEFTOVERS=(SLURM_STEP_ID=3 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 SLURM_TASK_PID=1 PMI_RANK=1 PMI_SIZE=2
	OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 PMIX_NAMESPACE=old
	_CONDOR_JOB_AD=/gone _CONDOR_PROCNO=1 _CONDOR_NPROCS=2)

# gangs_with_leftovers NODE <SCRIPT: submit SCRIPT from such a shell. In it, `sh show` prints the
# name and size of its gang. Print those lines, with JOB for the job's id.
gangs_with_leftovers() {
	local job
	cat >"$LAB/home/alice/show" <<-'EOF'
		folder=${TIDYNODE_OUTER#*:*:*:*:}
		until grep -qs '^assembled 1' "$folder/leader"; do sleep 0.05; done
		until size=$(grep '^size' "$folder/leader"); do :; done
		echo "${folder##*/tidynode-} $size"
	EOF
	job=$(cat <(echo '#!/bin/bash') - | as alice ctl env "${LEFTOVERS[@]}" \
		sbatch --parsable --nodelist "$1" --ntasks 3 --overcommit)
	wait_until job_is "$job" COMPLETED
	job_output alice "$job" | sed -n "s/^slurm-$job\./JOB./p"
}

# bats test_tags=host
@test "the step and rank of the submitting shell mislead neither a script nor its tasks" {
	run gangs_with_leftovers n1 <<-'EOF'
		tidynode-evict --lock-dir locks sh show
		srun --overcommit tidynode-evict --lock-dir locks sh show
		exec tidynode-evict --lock-dir locks sh show
	EOF

	assert_output "$(printf 'JOB.%s\n' 'batch size 1' '0 size 3'{,,} 'batch size 1')"
}

# bats test_tags=host
@test "nor do they where hidepid hides slurmstepd" {
	on n2 mount -o remount,hidepid=2 /proc
	run gangs_with_leftovers n2 <<<'exec tidynode-evict --lock-dir locks sh show'
	on n2 mount -o remount,hidepid=0 /proc

	assert_output 'JOB.batch size 1'
}

# start_sleeper TRAP [OPTION]...: set $job to a job whose script runs TRAP when it is asked to save.
start_sleeper() {
	local output=sleeper-$((++sleepers))-$BATS_TEST_NUMBER.out
	job=$(submit alice --output "$output" <<-EOF
		#!/bin/bash
		exec tidynode-evict ${*:2} bash -c 'trap "$1" USR1; echo ready; while :; do sleep 0.1; done'
	EOF
	)
	wait_until grep -qs ready "$LAB/home/alice/$output"
}

# bats test_tags=host
@test "a cancelled job stays cancelled, with --requeue and if it requeues itself" {
	start_sleeper 'exit 0' --requeue
	first=$job
	start_sleeper 'scontrol requeue $SLURM_JOB_ID; exit 0'

	on ctl scancel "$first" "$job"

	wait_until queue_is_empty
	assert job_is "$first" CANCELLED
	assert job_is "$job" CANCELLED
	assert grep -q 'cancelled again' "$LAB/home/alice/slurm-$job.attempts.log"
}

@test "--requeue brings a job back after a warning and after its time limit, without RequeueExit" {
	start_sleeper 'exit 0' --requeue --evicted-exit 99
	warned=$job
	start_sleeper 'exit 0' --requeue --evicted-exit 99

	on ctl scancel --batch --signal USR1 "$warned"
	on ctl scontrol update "JobId=$job" EndTime=now+1

	wait_until is_requeued "$warned"
	wait_until -t 120 is_requeued "$job"
}

# Slurm gives it from 23.02 on.
@test "--before-limit knows the end time that Slurm gives" {
	folder=early-$BATS_TEST_NUMBER

	job=$(submit_walk "$folder" --time 10 <<<'exec tidynode-evict --before-limit 9m59s ~/random-walk "$@"')

	wait_until is_requeued "$job"
	assert grep -q 'evicted by the coming time limit.*save confirmed' "$LAB/home/alice/$folder/output"
}
