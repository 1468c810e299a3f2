#!/usr/bin/env bats
# bats file_tags=debian13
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

# Start the C example on one node and the Python one on three, by the shipped batch script.
start_walks() {
	local single=${1:-'exec tidynode-evict'}
	one=one-$BATS_TEST_NUMBER three=three-$BATS_TEST_NUMBER
	job_on_one=$(submit_walk "$one" --nodes 1 <<<"$single ~/random-walk \"\$@\"")
	job_on_three=$(submit_walk "$three" --nodes 3 \
		<<<"source $EXAMPLES/random-walk.sbatch $EXAMPLES/random-walk.py \"\$@\"")
	wait_until walks_have_started "$one" 1
	wait_until walks_have_started "$three" 3
}

assert_walks_resume() {
	rerun_soon "$job_on_one"
	rerun_soon "$job_on_three"
	wait_until job_is "$job_on_one" COMPLETED
	wait_until job_is "$job_on_three" COMPLETED
	assert walk_was_resumed "$one" 1
	assert walk_was_resumed "$three" 3
	refute grep -E 'warning|save (failed|timed|never)' "$LAB"/home/alice/{"$one","$three"}/output
	assert_equal "$(find "$LAB"/home/alice/{"$one","$three"} -name '*tidynode*')" ''
}

# bats test_tags=host
@test "jobs that are preempted with GraceTime save at its start, and resume" {
	start_walks 'srun tidynode-evict'

	submit bob --partition urgent --nodes 3 --exclusive --wrap true

	assert_walks_resume
}

# bats test_tags=host
@test "jobs that are requeued by hand resume" {
	start_walks

	on ctl scontrol requeue "$job_on_one,$job_on_three"

	assert_walks_resume
}

# bats test_tags=host
@test "jobs that are stopped by their time limit resume" {
	start_walks

	on ctl scontrol update "JobId=$job_on_one" EndTime=now+1
	on ctl scontrol update "JobId=$job_on_three" EndTime=now+1

	assert_walks_resume
	assert grep -q 'DUE TO TIME LIMIT' "$LAB/home/alice/$one/output"
}

# bats test_tags=host
@test "jobs that are cancelled save, and stay cancelled" {
	start_walks

	cancel_job "$job_on_one"
	cancel_job "$job_on_three"

	assert job_is "$job_on_one" CANCELLED
	assert job_is "$job_on_three" CANCELLED
	assert queue_is_empty
	assert_equal "$(walk_output "$one" | grep -c 'saves at')" 1
	assert_equal "$(walk_output "$three" | grep -c 'saves at')" 3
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
	assert_equal "$(walk_output "$folder" | grep -c 'by SIGTERM .*rank 2 on n3.*confirmed')" 4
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

# Slurm gives it from 23.02 on.
@test "--before-limit knows the end time that Slurm gives" {
	folder=early-$BATS_TEST_NUMBER

	job=$(submit_walk "$folder" --time 10 <<<'exec tidynode-evict --before-limit 9m59s ~/random-walk "$@"')

	wait_until is_requeued "$job"
	assert grep -q 'evicted by the coming time limit.*save confirmed' "$LAB/home/alice/$folder/output"
}
