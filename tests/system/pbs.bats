# Both wrappers in PBS jobs. `make test-pbs` runs all of these on a real OpenPBS, and those with a
# place's tag also run on its stand-in.

load lib/common
load lib/pbs

setup_file() {
	start_pbs
	build_mix head
}

setup() {
	new_job
}

# submit_paused 'RANKS' [OPTION]...: mix under tidynode-mpirun, once it is half way.
submit_paused() {
	touch pause
	submit "$1" <<<"exec tidynode-mpirun -s mpi.out ${*:2} mix"
	wait_until has mpi.out '^paused'
}

# No process, file or System V segment of alice's is on either host. qstat keeps a .pbs_ file.
hosts_are_clean() {
	local host
	for host in n1 n2; do
		on "$host" sh -c '! { pgrep -l -u alice -r R,S,D,T; find /tmp /var/tmp /dev/shm -user alice ! -name ".pbs_*"; ipcs -m | grep alice; } | grep .' || return
	done
}

assert_saved_and_resumed() {
	assert_ends 0 2
	assert_saved_once mpi.out
	assert_resumed mpi.out
	assert has job.out 'save confirmed after .*; exit 85$'
	wait_until hosts_are_clean
	assert_nothing_left n1 n2
}

# bats test_tags=host
@test "qrerun has an application save once, within kill_delay, and its rerun knows that it is one" {
	submit 1 <<-'EOF'
		exec tidynode-evict bash -c 'saver "app$TIDYNODE_RESTART_COUNT"; touch "next$TIDYNODE_RESTART_COUNT"'
	EOF
	echo 0 >app1.end
	wait_until has app0.log ready
	tell qrerun
	assert_ends 0 2
	assert count_is 1 '^signal' app0.log
	assert has job.out 'evicted by SIGTERM .* save confirmed .*; exit 85$'
	refute test -e next0
	assert test -e next1
	assert_equal "$(find . -name '.*attempts')" ''
}

# bats test_tags=matrix
@test "an application that saves on SIGTERM gets only PBS's, and its script does not die of that" {
	touch app.hold
	submit 1 <<<"exec tidynode-evict --signal TERM --target auto bash -c 'saver app term; touch next'"
	wait_until has app.log ready
	tell qdel
	wait_until has app.log saving
	rm app.hold
	assert_ends 271 1
	assert count_is 1 '^signal' app.log
	assert has job.out 'save confirmed'
	refute test -e next
}

# bats test_tags=matrix
@test "a rank that has saved on PBS's SIGTERM before its wrapper could act has not finished" {
	submit 1 <<<'echo $$ >slot.pid; exec tidynode-mpirun --signal TERM saver -- app term'
	wait_until has app.log ready
	on n1 kill -STOP "$(<slot.pid)"
	tell qdel
	wait_until not exists n1 "/proc/$(sed -n 's/^started //p' app.log)"
	on n1 kill -CONT "$(<slot.pid)"
	assert_ends 271 1
	assert has job.out 'save confirmed .*; exit 85$'
}

# bats test_tags=matrix
@test "GROMACS saves, whether it is the command, is run by a script, or is under tidynode-mpirun" {
	local line mdrun='-quiet mdrun -ntomp 1 -nsteps -1 -deffnm md'
	cp "$CHECKOUT"/tests/system/apps/gromacs/* .
	gmx -quiet grompp -f water.mdp -c /usr/share/gromacs/top/spc216.gro -o md &>grompp.txt
	for line in "evict gmx $mdrun -ntmpi 1" "evict bash -c 'gmx $mdrun -ntmpi 1; touch next'" \
		"mpirun gmx_mpi -- $mdrun"; do
		rm -f job.out md.{log,cpt}
		submit '1 1' <<<"OMPI_MCA_mpi_yield_when_idle=1 exec tidynode-$line"
		wait_until has md.log '^Started mdrun'
		tell qdel
		assert_ends 271 1
		assert has job.out 'save confirmed .*md.cpt was written'
		refute has md.log 'second INT/TERM'
		refute test -e next
	done
}

# bats test_tags=host
@test "a script can still end its own child with SIGTERM" {
	submit 1 <<<"exec tidynode-evict bash -c 'sleep infinity & until [[ \$(</proc/\$!/comm) == sleep ]]; do :; done; kill \$!; wait; exit 3'"
	assert_ends 3 1
}

# bats test_tags=matrix
@test "the hook reruns a job that exits 85, here before its time limit" {
	echo 0 >app1.end
	submit 1 -l walltime=1:00:00 <<-'EOF'
		[[ -e app0.log ]] || limit=(--before-limit 59m59s)
		exec tidynode-evict "${limit[@]}" bash -c 'exec saver "app$TIDYNODE_RESTART_COUNT"'
	EOF
	assert_ends 0 2
	assert has job.out 'evicted by the coming time limit .* save confirmed .*; exit 85$'
}

# bats test_tags=host
@test "the hook leaves a job alone that was deleted or is not rerunnable" {
	submit 1 -r n <<<'exit 85'
	assert_ends 85 1

	# Without a login shell above it, the wrapper's exit code is the job's.
	submit 1 -- /usr/local/bin/tidynode-evict /usr/local/bin/saver "$JOB/app" </dev/null
	wait_until has app.log ready
	tell qdel
	assert_ends 85 1
}

# bats test_tags=matrix
@test "the hook reruns a job on two hosts more than once" {
	submit '1 1' <<<'echo run >>runs; (($(wc -l <runs) == 3)) || exit 85'
	assert_ends 0 3
}

# bats test_tags=matrix
@test "the tasks of pbsdsh get a rank each, and all save although their output has nowhere to go" {
	script my-program <<-'EOF'
		echo "rank $TIDYNODE_RANK on $(hostname)"
		trap 'for line in $(seq 20); do echo saving; sleep 0.01; done; echo saved >>"rank$TIDYNODE_RANK.log"; exit 0' USR1
		if [ "$TIDYNODE_RESTART_COUNT" != 2 ]; then sleep infinity & fi
		echo "$(hostname) ready" >>"rank$TIDYNODE_RANK.log"
		wait
	EOF
	submit '2 3' <"$CHECKOUT/conf/examples/tasks.pbs"
	wait_until count_is 5 ready rank{0,1,2,3,4}.log
	tell qrerun
	wait_until count_is 10 ready rank{0,1,2,3,4}.log
	as alice head tidynode-evict --request "$JOB"
	assert_ends 0 3
	assert_equal "$(cat rank{0,1}.log | xargs)" "$(echo 'n1 ready saved n1 ready saved n1 ready'{,})"
	assert_equal "$(cat rank{2,3,4}.log | xargs)" "$(echo 'n2 ready saved n2 ready saved n2 ready'{,,})"
	assert has "$TASKS_OUTPUT" '^rank 4 on n2$'
	assert count_is 2 'save confirmed' pbs-*.attempts.log
}

# bats test_tags=matrix,forky
@test "an MPI job on two hosts is suspended, goes on, saves on every rank at qrerun, and resumes" {
	local mpi host
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		submit_paused '1 3' --heartbeat-timeout 5s
		assert has job.out "the ranks have 33s to save; the queue's kill_delay is 40s"
		tell qsig -s suspend
		for host in n1 n2; do
			wait_until states_are T "$host" ".mix.pbs-$ID"
		done
		sleep 6 # longer than the heartbeat timeout
		STATE=S tell qsig -s resume
		wait_until not states_are T n2 ".mix.pbs-$ID"
		tell qrerun
		assert_saved_and_resumed
		assert has job.out 'evicted by SIGTERM'
	done
}

# bats test_tags=openpbs
@test "an MPI job that is preempted by requeueing saves and resumes" {
	on head qmgr -c 'set sched preempt_order = R'
	submit_paused '2 2'
	as alice head qsub -q express -l select=2:ncpus=4 -o /home/alice/express.out -j oe -- /bin/true
	assert_saved_and_resumed
}

# bats test_tags=openpbs
@test "an MPI job that is preempted by suspension is not taken for lost" {
	on head qmgr -c 'set sched preempt_order = S'
	submit_paused '2 2' --heartbeat-timeout 5s
	as alice head qsub -q express -l select=2:ncpus=4 -o /home/alice/express.out -j oe -- /bin/sleep 12
	wait_until is_in_state S
	wait_until is_in_state R
	touch resume
	assert_ends 0 1
	assert_equal "$(grep ^result mpi.out)" "$UNDISTURBED"
}

# bats test_tags=openpbs
@test "the hook reruns an MPI job that has saved before its time limit" {
	touch pause
	submit '2 2' -l walltime=1:00:00 <<-'EOF'
		[[ -e mpi.out ]] || limit=(--before-limit 59m40s)
		exec tidynode-mpirun -s mpi.out "${limit[@]}" mix
	EOF
	assert_saved_and_resumed
	assert has job.out 'evicted by the coming time limit'
	assert has job.out 'the ranks have 59m27s to save'
}

# bats test_tags=matrix
@test "--ranks-per-slot auto follows the CPUs of each host's chunk" {
	submit '1 1' -l select=host=n1:ncpus=1+host=n2:ncpus=2 <<<'tidynode-mpirun -s mpi.out --ranks-per-slot auto hostname'
	assert_ends 0 1
	assert_equal "$(sort mpi.out | xargs)" 'n1 n2 n2'
}

# bats test_tags=openpbs
@test "PBS accounts for the ranks of the other host" {
	script burn <<<'[ "$TIDYNODE_RANK" = 0 ] || { ulimit -t 4; sh -c "while :; do :; done"; }; exit 0'
	submit '1 1' <<<'tidynode-mpirun burn'
	assert_ends 0 1
	assert_regex "$(attribute resources_used.cput)" '^00:00:0[3-7]$'
}

# bats test_tags=host
@test "qdel ends an MPI job for good, after a save" {
	touch pause
	mv mix my-program
	submit '2 2' -l walltime=12:00:00 <"$CHECKOUT/conf/examples/mpi.pbs"
	wait_until has mpi.out '^paused'
	tell qdel
	assert_ends 271 1
	assert_saved_once mpi.out
	wait_until hosts_are_clean
	assert_nothing_left n1 n2
}

# bats test_tags=matrix,forky
@test "an MPI job that is killed leaves no process, shared memory or session folder" {
	local mpi
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		submit_paused '2 2'
		on n1 pkill -KILL --uid alice --oldest --exact tidynode-mpirun
		wait_until is_in_state F
		wait_until hosts_are_clean
	done
}

# bats test_tags=matrix
@test "the ranks of a host share memory, also if the script sets a TMPDIR of its own" {
	submit '2 2' <<-'EOF'
		tidynode-mpirun -s default.out mix -- share &&
			TMPDIR=/tmp tidynode-mpirun -s own.out mix -- share
	EOF
	assert_ends 0 1
	assert_equal "$(sharers default.out);$(sharers own.out)" '0 1,2 3;0 1,2 3'
}

# bats test_tags=matrix
@test "each rank has the script's umask, limits, folder, variables and arguments, in the order of its node file" {
	script show <<<'echo "$TIDYNODE_RANK $(hostname) $PBS_NODENUM $(umask) $(ulimit -s) $(ulimit -n) $PWD $MINE ${PATH%%:*} [$1] [$2]"'
	mkdir -p "$LAB/shared/mpi/bin"
	ln -s /usr/bin/{mpirun,orted,prted} "$LAB/shared/mpi/bin"
	submit '2 2' <<-'EOF'
		umask 027
		ulimit -S -s unlimited -n 999
		printf '\xef\xbb\xbfn2\r\n\r\nn1\r\nn2' >hosts
		exec > >(cat >mpi.out)
		export MINE='a  "b' CONDOR_MPI_PATH=/shared/mpi PBS_NODEFILE=hosts
		exec tidynode-mpirun -v show -- '' '$x y'
	EOF
	assert_ends 0 1
	assert_equal "$(grep '^[0-9] ' mpi.out | sort)" "$(printf "%s 0027 unlimited 999 $JOB a  \"b /shared/mpi/bin [] [\$x y]\n" '0 n1 0' '1 n2 1' '2 n2 1')"
	assert has mpi.out 'exiting with code 0'
}

# bats test_tags=matrix
@test "a node file that cannot be used is a clear error, and so is a folder that is not shared" {
	submit '2 2' <<-'EOF'
		try() { tidynode-mpirun "$@" true; echo "exit $?"; }
		: >empty; echo 'n1 slots=2' >words; echo n9 >other; echo n2 >remote
		for file in '' missing empty words other remote; do PBS_NODEFILE=$file try; done
		try --before-limit 1m
		try --ranks-per-slot auto
		try --start-timeout 3s --lock-dir /tmp/local
	EOF
	assert_ends 0 1
	assert count_is 9 '^exit 126$' job.out
	run cat job.out
	assert_line 'tidynode-mpirun: there is no node file: PBS_NODEFILE is not set'
	assert_line 'tidynode-mpirun: cannot read the node file missing: No such file or directory'
	assert_line 'tidynode-mpirun: the node file empty is empty'
	assert_line 'tidynode-mpirun: line 1 of the node file words is not one host name'
	assert_line 'tidynode-mpirun: the node file other names n9, which is not a host of this job'
	assert_line 'tidynode-mpirun: the node file remote must name n1, where the job script runs'
	assert_line --partial 'qstat shows no walltime'
	assert_line --partial 'does not say how many CPUs this slot has'
	assert_line --regexp '^tidynode-mpirun: slot (1, )?2, 3 on (n1, )?n2 did not report within 3s'
	assert has "$TASKS_OUTPUT" 'cannot read /tmp/local/.* on n2: No such file'
}

# bats test_tags=matrix
@test "a host that does not answer is named, and the other slots end" {
	submit '2 2' <<-'EOF'
		touch started
		until [[ -e go ]]; do sleep 0.1; done
		tidynode-mpirun --start-timeout 3s mix
		echo "exit $?"
		while pgrep --runstates R,S 'tidynode|pbsdsh' >/dev/null; do sleep 0.1; done
		touch ended
	EOF
	wait_until test -e started
	mom=$(on n2 pgrep --oldest --exact pbs_mom)
	on n2 kill -STOP "$mom"
	touch go
	wait_until test -e ended || true
	on n2 kill -CONT "$mom"
	assert test -e ended
	assert has job.out '^tidynode-mpirun: slot (1, )?2, 3 on (n1, )?n2 did not report within 3s'
	assert has job.out '^exit 126$'
	assert_ends 0 1
}
