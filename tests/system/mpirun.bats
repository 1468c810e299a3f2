#!/usr/bin/env bats
# bats file_tags=host,debian13,forky
# tidynode-mpirun runs an MPI job over slots, with each MPI that is installed.
# shellcheck disable=SC2016,SC2034

load lib/common
load lib/slots

setup_file() {
	start_slot_hosts
}

@test "a job gives plain mpirun's result, and leaves nothing" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		start_slots mix
		assert_exits 0 0 0 0
		assert_equal "$(cat slot?.out)" "$UNDISTURBED"
		refute messages
		refute grep -iE 'deprecated|hwloc' slot?.err
		assert_nothing_left n0 n1
	done
}

@test "slots that share a host each run several ranks" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		SLOTS=3
		start_slots --ranks-per-slot 2 mix
		assert_exits 0 0 0
		assert has slot0.out '^result .* from 6 ranks$'
		assert_nothing_left n0 n1
	done
}

@test "each rank runs below its own slot, with that slot's settings" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		script show <<-'EOF'
			pid=$$
			until [ "$pid" = "$(cat "slot$_CONDOR_PROCNO.pid")" ]; do
				pid=$(ps -o ppid= -p "$pid" | tr -d ' ') && [ "$pid" -gt 1 ] || exit 9
			done
			echo "$TIDYNODE_RANK $_CONDOR_SLOT $(hostname) $HOME $(umask) $TMPDIR" \
				"${LD_LIBRARY_PATH%%:*} ${LD_LIBRARY_PATH##*:} $PWD"
		EOF
		SLOTS=2 SLOT_VARIABLES=(TMPDIR=/var/tmp LD_LIBRARY_PATH=/old)
		start_slots show --ranks-per-slot 2 --ld-libs /new
		assert_exits 0 0
		assert_equal "$(sort slot0.out)" "$(
			printf "%s /home/alice 0027 /var/tmp /new /old $JOB\n" \
				{0,1}' slot0 n0' {2,3}' slot1 n1'
		)"
	done
}

@test "a rank sees none of the variables that only its MPI daemon needs" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		SLOTS=1 SLOT_VARIABLES=(SLURMD_NODENAME=pilot)
		start_slots sh -- -c 'env | grep -E "^(SLURM|HWLOC_XMLFILE|HWLOC_HIDE)"'
		assert_exits 0
		assert_equal "$(<slot0.out)" SLURMD_NODENAME=pilot
	done
}

@test "the rank of the shell that submitted the job does not mislead the ranks" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		SLOTS=2 SLOT_VARIABLES=(OMPI_COMM_WORLD_RANK=7 PMI_RANK=7)
		start_slots printenv -- TIDYNODE_RANK
		assert_exits 0 0
		assert_equal "$(sort slot0.out | xargs)" '0 1'
	done
}

@test "arguments arrive intact, and --mpirun-arg reaches mpirun" {
	local words=('two  words' '' "it's" '"quoted"' '$HOME' : -n --mca $'new\nline' '*' -- "\\")
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		script show <<<'printf "<%s>" "$EXTRA" "$@" >"arguments.$TIDYNODE_RANK"'
		extra=(--mpirun-arg -x --mpirun-arg 'EXTRA=a b')
		[[ $mpi == openmpi ]] || extra=(--mpirun-arg={-genv,EXTRA,'a b'})
		SLOTS=2
		start_slots show "${extra[@]}" -- "${words[@]}"
		assert_exits 0 0
		assert_equal "$(<arguments.1)" "$(printf '<%s>' 'a b' "${words[@]}")"
	done
}

@test "all output is delivered" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		script chatter <<<'yes "" | head -n 20000; yes @ | head -n 20000 >&2'
		start_slots chatter
		assert_exits 0 0 0 0
		assert_equal "$(wc -c <slot0.out)" $((4 * 20000))
		assert_equal "$(tr -cd @ <slot0.err | wc -c)" $((4 * 20000))
	done
}

# assert_failure_named QUIRK RANK REGEX [ASSERTION]. Which status mpirun picks depends on chance.
assert_failure_named() {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		start_slots mix -- "$1" "$2"
		run exit_codes
		assert_output --regexp '^[1-9][0-9]* 0 0 0$'
		"${4:-assert_message}" "$3"
		assert_nothing_left n0 n1
	done
}

@test "slot 0 exits with mpirun's code" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		SLOTS=1
		start_slots sh -- -c 'exit 3'
		assert_exits 3
	done
}

@test "a rank that exits non-zero is named" {
	assert_failure_named exit 3 'rank 3 on slot 3 \(n1\) exited with code 3'
}

@test "a rank that crashes is named" {
	assert_failure_named crash 2 'rank 2 on slot 2 \(n0\) was killed by SIGSEGV'
}

@test "a rank that calls MPI_Abort is named" {
	assert_failure_named abort 1 'rank 1 on slot 1 \(n1\)' assert_abort_named
}

@test "a rank that leaves without MPI_Finalize ends the job, and is named" {
	new_job openmpi # MPICH's own mpirun waits for ever
	start_slots mix -- quit 0
	assert_regex "$(exit_codes)" '^[1-9][0-9]* 0 0 0$'
	assert_message 'rank 0 on slot 0 \(n0\) exited with code 0, perhaps .*'
}

@test "a rank that cannot be started is named" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		install <(echo '#!/no/such/interpreter') broken
		SLOTS=1
		start_slots broken
		assert_regex "$(exit_codes)" '^[1-9][0-9]*$'
		assert_message 'rank 0 on slot 0 \(n0\) failed to start: No such file or directory'
	done
}

@test "an mpirun that refuses its options ends every slot" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		start_slots mix --mpirun-arg --no-such-option
		run exit_codes
		assert_output --regexp '^[1-9][0-9]* 0 0 0$'
		assert_message 'mpirun on slot 0 \(n0\) exited with code [0-9]+'
		assert_nothing_left n0 n1
	done
}
