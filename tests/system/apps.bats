#!/usr/bin/env bats
# bats file_tags=matrix
# Real GROMACS, LAMMPS, Quantum ESPRESSO and IQ-TREE, evicted by a real Slurm.

load lib/common
load lib/apps

setup_file() {
	start_application_cluster
}

teardown() {
	leave_work_folder
	show_logs
	on ctl scancel --user bob
	cancel_all_jobs
}

MDRUN='gmx -quiet mdrun -nt 1 -reprod -deffnm md'
IQTREE='iqtree2 -s genes.phy -m HKY -seed 1 -T 1'

@test "GROMACS, with no option and no -cpi, survives a requeue and its time limit" {
	use_application gromacs
	run_undisturbed "$MDRUN"

	submit_application "exec tidynode-evict $MDRUN"

	assert_survives requeue time-limit
	assert_equal "$(grep -ac 'gromacs: .*save confirmed' job.out)" 2
}

@test "GROMACS under srun in an unchanged script survives preemption and a requeue" {
	use_application gromacs
	run_undisturbed "srun $MDRUN -cpi"

	submit_application "srun $MDRUN -cpi" --checkpoint

	assert_survives preemption requeue
}

@test "GROMACS under mpirun on two nodes survives a requeue and preemption" {
	command='mpirun gmx_mpi -quiet mdrun -reprod -deffnm md -cpi'
	use_application gromacs
	run_undisturbed "$command" --nodes 2

	submit_application "$command" --nodes 2 --checkpoint

	assert_survives requeue preemption
}

@test "GROMACS that cannot write its checkpoint is not confirmed" {
	use_application gromacs
	submit_application "exec tidynode-evict $MDRUN"
	wait_until_held

	chmod a-w .

	assert_save_is_not_confirmed
}

@test "LAMMPS under mpirun on two nodes survives two requeues" {
	use_application lammps
	run_undisturbed 'mpirun lmp -in in.melt' --nodes 2

	submit_application 'exec tidynode-evict mpirun lmp -in in.melt' --nodes 2

	assert_survives requeue requeue
	refute compgen -G "STOP*"
}

@test "LAMMPS that cannot write its restart file is not confirmed" {
	use_application lammps
	submit_application 'exec tidynode-evict lmp -in in.melt'
	wait_until_held

	ln -s /dev/full melt.restart

	assert_save_is_not_confirmed
}

@test "Quantum ESPRESSO under srun on two nodes survives preemption and a requeue" {
	use_application qe
	run_undisturbed 'srun --mpi=pmix pw.x -in si.in' --nodes 2

	submit_application 'srun --mpi=pmix pw.x -in si.in' --nodes 2 --checkpoint

	assert_survives preemption requeue
}

@test "Quantum ESPRESSO that cannot write in its outdir is not confirmed" {
	use_application qe
	submit_application 'exec tidynode-evict pw.x <si.in'
	wait_until_held

	chmod -R a-w out

	assert_save_is_not_confirmed
}

@test "IQ-TREE, with no option, survives two requeues" {
	use_application iqtree
	run_undisturbed "$IQTREE"

	submit_application "exec tidynode-evict $IQTREE"

	assert_survives requeue requeue
}

@test "IQ-TREE whose checkpoint is empty is not confirmed" {
	use_application iqtree
	submit_application "exec tidynode-evict $IQTREE"
	wait_until_held

	truncate --size 0 genes.phy.ckp.gz

	assert_save_is_not_confirmed
}
