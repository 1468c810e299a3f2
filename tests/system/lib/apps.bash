# Real applications as alice's jobs. Their inputs are in tests/system/apps, and
# tests/tools/preload/hold.c keeps them from finishing before they are evicted.

source "${BASH_SOURCE[0]%/*}/evict.bash"
source "${BASH_SOURCE[0]%/*}/walk.bash"

start_application_cluster() {
	start_preempting_cluster --nodes 'n1 n2' \
		--plugstack 'required /usr/local/lib/slurm/spank_tidynode.so'
}

# use_application NAME: enter a new folder that has its input. ENVIRONMENT is for its jobs.
use_application() {
	local hold
	APPLICATION=$1
	MACHINE=${MACHINE:-ctl}
	enter_work_folder "$1${BATS_TEST_NUMBER-}"
	install -o "$(uid_of alice)" -m 644 "$CHECKOUT/tests/system/apps/$1"/* .
	case $1 in
	gromacs)
		hold=('HOLD_PROGRAM=gmx*' HOLD_AT=80)
		here gmx -quiet grompp -f water.mdp -c /usr/share/gromacs/top/spc216.gro -o md &>grompp.txt
		;;
	lammps) hold=(HOLD_PROGRAM=lmp HOLD_AT=30 'HOLD_UNTIL=STOP*') ;;
	qe) hold=(HOLD_PROGRAM=pw.x 'HOLD_TEXT=iteration #' HOLD_AT=8 HOLD_UNTIL=si.EXIT) ;;
	iqtree) hold=('HOLD_PROGRAM=iqtree*' HOLD_AT=62) ;;
	lightning | torchrun) hold=(HOLD_AT=5 "PATH=$LAB_CACHE/pytorch/bin:/usr/local/bin:/usr/bin") ;;
	esac
	ENVIRONMENT=(LD_PRELOAD=/usr/local/bin/hold.so "HOLD_MARK=$WORK/held" "${hold[@]}" OMP_NUM_THREADS=1
		'OMPI_MCA_btl=self,tcp' OMPI_MCA_pml=ob1 OMPI_MCA_mpi_yield_when_idle=1
		OMPI_MCA_hwloc_base_binding_policy=none)
}

# Print what the finished application in this folder has computed.
print_result() {
	case $APPLICATION in
	gromacs) tail -n +2 md.gro && gmx -quiet dump -cp md.cpt 2>/dev/null | grep -E '^ +[xv]\[' ;;
	lammps) cat melt.dump ;;
	qe) grep '<etot>' out/si.xml ;;
	iqtree) cat genes.phy.treefile ;;
	lightning | torchrun) cat result ;;
	esac
}

# Print how often the application has said that it goes on from a checkpoint.
count_resumptions() {
	local -A says=([gromacs]='continuing from step' [lammps]='^Reading restart file'
		[qe]='restarted from scf iteration' [iqtree]='^CHECKPOINT: Resuming'
		[lightning]='^starts at step [1-9]' [torchrun]='^starts at step [1-9]')
	grep -ac "${says[$APPLICATION]}" job.out
}

# submit_application LINE [SBATCH_OPTION]...: LINE is the whole batch script. Sets JOB.
submit_application() {
	printf '#!/bin/bash\n%s\n' "$1" >job.sh
	JOB=$(here "${ENVIRONMENT[@]}" sbatch --parsable --output job.out --open-mode append "${@:2}" job.sh)
}

# run_undisturbed LINE [SBATCH_OPTION]...: in a copy of this folder. Sets UNDISTURBED.
run_undisturbed() {
	cp -a . "$PWD.undisturbed"
	cd "$PWD.undisturbed" || return
	touch "$OLDPWD/held"
	WORK=$WORK.undisturbed submit_application "$@"
	wait_until -t 180 job_is "$JOB" 'COMPLETED|FAILED'
	job_is "$JOB" COMPLETED || return
	UNDISTURBED=$(print_result)
	cd "$OLDPWD" || return
	rm held
}

wait_until_held() {
	wait_until -t 180 test -e held
}

# evict_by requeue|preemption|time-limit: and wait until Slurm has requeued the job.
evict_by() {
	case $1 in
	requeue) on ctl scontrol requeue "$JOB" ;;
	preemption) submit bob --partition urgent --nodes 2 --exclusive --wrap true ;;
	time-limit) on ctl scontrol update "JobId=$JOB" EndTime=now+2 ;;
	esac
	wait_until -t 120 is_requeued "$JOB"
}

# assert_survives EVICTION EVICTION: the job saves and resumes each time, and its result is that of
# run_undisturbed.
assert_survives() {
	wait_until_held
	evict_by "$1"
	assert_confirmed
	rm held
	rerun_soon "$JOB"
	wait_until_held
	evict_by "$2"
	rerun_soon "$JOB"
	wait_until -t 180 job_is "$JOB" 'COMPLETED|FAILED|CANCELLED|TIMEOUT'
	assert job_is "$JOB" COMPLETED
	assert_confirmed
	assert_equal "$(count_resumptions)" 2
	assert test -n "$UNDISTURBED"
	assert_equal "$(print_result)" "$UNDISTURBED"
}

# Every closing line so far confirms the save.
assert_confirmed() {
	assert grep -aq 'tidynode-evict: evicted by .*save confirmed' job.out
	assert_equal "$(grep -a 'tidynode-evict: \(evicted by\|warning\)' job.out | grep -av 'save confirmed')" ''
}

# Evict the job, whose save the test has made impossible.
assert_save_is_not_confirmed() {
	evict_by requeue
	assert grep -aqE 'tidynode-evict: evicted by .*save (failed|timed out)' job.out
	refute grep -aE 'save confirmed|is finished' job.out
}
