#!/usr/bin/env bats
# bats file_tags=matrix
# Real Lightning and torchrun, evicted by a real Slurm.

load lib/common
load lib/apps

setup_file() {
	"$CHECKOUT/tests/lab/pytorch"
	start_application_cluster
}

teardown() {
	leave_work_folder
	show_logs
	on ctl scancel --user bob
	cancel_all_jobs
}

TORCHRUN='torchrun --nproc-per-node 2 train.py'

@test "Lightning in an unchanged script survives preemption and a requeue" {
	use_application lightning
	run_undisturbed 'srun python train.py'

	submit_application 'srun python train.py' --checkpoint

	assert_survives preemption requeue
	assert grep -aq 'lightning: .*save confirmed' job.out
}

@test "Lightning does not bring a cancelled job back" {
	use_application lightning
	submit_application 'exec tidynode-evict python train.py' --ntasks 1
	wait_until_held

	on ctl scancel "$JOB"

	wait_until queue_is_empty
	assert job_is "$JOB" CANCELLED
	assert grep -q 'lightning: .*save confirmed' job.out
}

@test "Lightning that cannot write its checkpoint is not confirmed" {
	use_application lightning
	submit_application 'exec tidynode-evict python train.py' --ntasks 1
	wait_until_held

	chmod a-w .

	assert_save_is_not_confirmed
	assert grep -q PermissionError job.out
}

@test "torchrun's workers survive two requeues" {
	use_application torchrun
	run_undisturbed "$TORCHRUN"

	submit_application "exec tidynode-evict $TORCHRUN"

	assert_survives requeue requeue
}

@test "torchrun is not confirmed when one of its workers cannot save" {
	use_application torchrun
	submit_application "exec tidynode-evict $TORCHRUN"
	wait_until_held

	mkdir state.1.pt

	assert_save_is_not_confirmed
}
