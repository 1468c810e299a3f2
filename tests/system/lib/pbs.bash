# The PBS cluster of tests/lab/pbs, and alice's jobs in it. Each job has a folder, as in mpi.bash.

source "${BASH_SOURCE[0]%/*}/mpi.bash"

# The hook is installed by the commands in its own heading.
start_pbs() {
	start_lab
	"$CHECKOUT/tests/lab/pbs" start
	on head sh -ec "$(sed -n 's/^#   //p' "$CHECKOUT/conf/examples/pbs-rerun.py")"
	on head qmgr -c 'set queue workq kill_delay = 40'
	[[ -z ${PBS_EXEC-} ]] || wait_until hosts_have_hook
}

hosts_have_hook() {
	exists n1 /var/spool/pbs/mom_priv/hooks/tidynode.PY &&
		exists n2 /var/spool/pbs/mom_priv/hooks/tidynode.PY
}

# submit 'RANKS_ON_N1 [RANKS_ON_N2]' [QSUB_OPTION]... <SCRIPT: sets ID. The script's own output goes
# to job.out at once, and that of its tasks to $TASKS_OUTPUT when the job has ended.
submit() {
	local count chunks=() output=/home/alice/tasks-$BATS_TEST_NUMBER.out
	for count in $1; do
		chunks+=("host=n$((${#chunks[@]} + 1)):ncpus=$count:mpiprocs=$count")
	done
	TASKS_OUTPUT=$LAB$output
	# shellcheck disable=SC2016 # for the job
	ID=$(cat <(printf '%s\n' '#!/bin/bash'  'cd "$PBS_O_WORKDIR"' 'exec >>job.out 2>&1' \
		"export PATH=/usr/local/bin:\$PATH CONDOR_MPI_PATH=/usr/bin/mpirun.$MPI") - |
		as alice head env --chdir "$JOB" qsub -j oe -o "$output" -l "select=$(IFS=+ && echo "${chunks[*]}")" "${@:2}")
}

# attribute NAME
attribute() {
	on head qstat -xf "$ID" | sed -n "s/^    $1 = //p"
}

# is_in_state LETTER
is_in_state() {
	[[ $(attribute job_state) == "$1" ]] && return 0
	sleep 0.3 # qstat is costly
	return 1
}

# assert_ends STATUS RUNS
assert_ends() {
	wait_until -t 120 is_in_state F
	assert_equal "$(attribute Exit_status) after $(attribute run_count) run(s)" "$1 after $2 run(s)"
}

# tell COMMAND...: one of PBS's, with the job as its last argument. It takes a running job.
tell() {
	wait_until is_in_state "${STATE:-R}"
	on head "$@" "$ID"
}

# count_is COUNT REGEX FILE...
count_is() {
	(($(cat "${@:3}" 2>/dev/null | grep -cE -- "$2") == $1))
}

# states_are LETTER MACHINE PROGRAM: of all its processes there, and it has some.
states_are() {
	[[ $(on "$2" ps -o state= -C "$3" | sort -u) == "$1" ]]
}

teardown() {
	show_job_files
	[[ ${BATS_TEST_COMPLETED-} || -z ${ID-} ]] && return 0
	[[ -z ${PBS_EXEC-} ]] || on n1 sh -c 'tail -n 30 /var/spool/pbs/mom_logs/*'
	cat "$TASKS_OUTPUT" || true
	is_in_state F || on head qdel "$ID"
	wait_until is_in_state F
}
