#!/usr/bin/env bats
# bats file_tags=matrix,debian13,forky
# srun and mpirun inside a batch job on two nodes: each rank is asked once, and gets to save.

load lib/common
load lib/plugin
load lib/walk

setup_file() {
	start_preempting_cluster --nodes 'n1 n2' --plugstack "required $PLUGIN"
}

teardown() {
	[[ ${BATS_TEST_COMPLETED-} ]] || tail -v -n 30 output ./*.log
	cancel_all_jobs
}

# start_ranks LAUNCH MODE [SBATCH_OPTION]...: the savers r0 and r1, one on each node.
start_ranks() {
	cd "$LAB$(as alice ctl mktemp -d /home/alice/job.XXXX)" || return
	touch r0.hold r1.hold
	echo "exec saver r\${OMPI_COMM_WORLD_RANK:-\${PMI_RANK:-\$SLURM_PROCID}} $2" >rank
	job=$(submit alice --nodes 2 --chdir "${PWD#"$LAB"}" --output output "${@:3}" --wrap "$1 sh rank")
	wait_until grep -qs ready r0.log
	wait_until grep -qs ready r1.log
}

# A launcher that has been signalled takes up to two seconds to kill its ranks.
assert_ranks_save_once() {
	wait_until grep -q saving r0.log
	wait_until grep -q saving r1.log
	refute wait_until -t 1 not on n2 pgrep --exact saver
	rm r0.hold r1.hold
	wait_until is_requeued "$job"
	assert_equal "$(grep -hE '^(signal|saved)' r0.log r1.log | xargs)" 'signal saved signal saved'
	assert grep -q 'save confirmed.*exit 85' output
	on ctl scancel "$job"
}

# each_mpirun PREFIX MODE [SBATCH_OPTION]...
each_mpirun() {
	local mpirun
	for mpirun in 'mpirun.openmpi --bind-to none' mpirun.mpich; do
		command -v "${mpirun%% *}" || continue
		start_ranks "$1 $mpirun -n 2" "${@:2}"
		on ctl scontrol requeue "$job"
		assert_ranks_save_once
	done
}

@test "the ranks of mpirun save" {
	each_mpirun 'exec tidynode-evict' catch
}

@test "the ranks of mpirun save on SIGTERM, which mpirun does not get" {
	each_mpirun 'exec tidynode-evict --signal TERM' term
}

@test "under the plugin no rank of mpirun gets two signals" {
	each_mpirun '' catch --checkpoint-signal=USR1
}

@test "at the start of GraceTime SIGTERM reaches the tasks and not srun" {
	start_ranks srun term --checkpoint-signal=TERM

	urgent=$(submit bob --partition urgent --nodes 2 --exclusive --wrap true)

	assert_ranks_save_once
	wait_for_job "$urgent"
}

@test "tasks with no supervisor get SIGTERM from Slurm when only the script is signalled" {
	start_ranks 'exec tidynode-evict --signal TERM srun' term

	on ctl scancel --batch --signal TERM "$job"

	assert_ranks_save_once
}

@test "the steps of an array's other tasks are not signalled with those of its last" {
	cd "$LAB$(as alice ctl mktemp -d /home/alice/job.XXXX)"
	cat >task <<-'EOF'
		trap 'touch "signalled.$SLURM_ARRAY_TASK_ID"; exit 0' TERM
		touch "ready.$SLURM_ARRAY_TASK_ID"
		until [ -e leave ]; do sleep 0.05; done
	EOF
	job=$(submit alice --array 1-2 --no-requeue --chdir "${PWD#"$LAB"}" --output output.%a \
		--wrap 'SCANCEL_PARTITION=urgent exec tidynode-evict --signal TERM srun sh task')
	wait_until test -e ready.1 -a -e ready.2

	on ctl scancel --batch --signal TERM "${job}_2"

	wait_until grep -qs 'evicted by' output.2
	touch leave
	wait_until job_is "${job}_1" 'COMPLETED|FAILED|CANCELLED'
	assert_equal "$(echo signalled.*)" signalled.2
}

is_held_for_rerun() {
	is_requeued "$1" && on ctl scontrol show job "$1" | grep -q "Restarts=$2"
}

# run_until_given_up LINE ATTEMPTS
run_until_given_up() {
	local attempt
	cd "$LAB$(as alice ctl mktemp -d /home/alice/job.XXXX)" || return
	cat >fail <<-'EOF'
		[ "$SLURM_PROCID" = 0 ] && exec saver "r$SLURM_RESTART_COUNT"
		until grep -qs ready "r$SLURM_RESTART_COUNT.log"; do sleep 0.05; done
		exit 3
	EOF
	job=$(submit alice --nodes 2 --chdir "${PWD#"$LAB"}" --output output --open-mode append --wrap "$1")
	for ((attempt = 1; attempt < $2; attempt++)); do
		wait_until is_held_for_rerun "$job" "$attempt"
		rerun_soon "$job"
	done
	wait_until job_is "$job" FAILED
	assert grep -q 'giving up.*exit 124' output
}

@test "a task's failure under --kill-on-bad-exit is not requeued for ever, though there is no gang" {
	run_until_given_up 'srun --kill-on-bad-exit tidynode-evict --max-restarts 2 sh fail' 2

	assert grep -q 'Slurm ended only this step' output
}

@test "a job whose lock folder is on each node, and is emptied, does not evict itself for ever" {
	evict='tidynode-evict --max-restarts 2 --start-timeout 1s'

	run_until_given_up "rm -rf /tmp/locks; exec $evict --lock-dir /tmp/locks srun $evict saver" 3

	assert grep -q 'do all nodes share --lock-dir' output
}

@test "a rank that fails on another node fails the job, which is not requeued" {
	for mpirun in 'mpirun.openmpi --bind-to none' mpirun.mpich; do
		command -v "${mpirun%% *}" || continue
		for form in "exec tidynode-evict $mpirun|--requeue" "$mpirun|--checkpoint"; do
			start_ranks "${form%|*} -n 2" catch "${form#*|}"

			echo 3 >r1.end
			# Hydra does not end the other ranks of a program that has not called MPI_Init.
			[[ $mpirun != *mpich ]] || echo 3 >r0.end

			wait_until job_is "$job" FAILED
		done
	done
}
