# MPI jobs of alice's that run tests/tools/mpi/mix.c. Each has a new folder: $JOB on the machines,
# which is also the test's working directory.

# Open MPI is 4.1 on the host, 5 on Debian 13 and 6 on forky.
MPIS=(openmpi)
[[ ! -x /usr/bin/mpirun.mpich ]] || MPIS+=(mpich)

# build_mix MACHINE: for each MPI, and record what plain mpirun makes of it on 4 ranks.
build_mix() {
	local mpi
	for mpi in "${MPIS[@]}"; do
		"mpicc.$mpi" -O1 -o "$LAB/shared/mix.$mpi" "$CHECKOUT/tests/tools/mpi/mix.c"
	done
	UNDISTURBED=$(as alice "$1" mpirun.openmpi --oversubscribe -n 4 /shared/mix.openmpi |
		grep -x 'result .* from 4 ranks')
	export UNDISTURBED
}

# new_job [MPI]. The folder's name has a space in it, as users' do.
new_job() {
	MPI=${1:-openmpi}
	echo "---- with $MPI"
	cd "$(mktemp -d "$LAB/home/alice/job XXXX")" || return
	JOB=${PWD#"$LAB"}
	cp "$LAB/shared/mix.$MPI" mix
	chown -R "$(uid_of alice)" .
}

# script NAME <BODY: a shell script in the job's folder.
script() {
	cat <(echo '#!/bin/sh') - >"$1"
	chmod +x "$1"
}

# has FILE REGEX
has() {
	grep -qsE -- "$2" "$1"
}

# assert_saved_once FILE: each of the 4 ranks saved once, and none was signalled twice.
assert_saved_once() {
	assert_equal "$(sed -n 's/ saved after [01] signal(s)$//p' "$1" | sort)" \
		"$(printf 'rank %d\n' 0 1 2 3)"
}

# sharers FILE: the sets of ranks that `mix share` found in one memory, as "0 1,2 3".
sharers() {
	sed -n 's/^rank .* shares with //p' "$1" | sort -u | paste -sd ,
}

# assert_resumed FILE
assert_resumed() {
	assert_equal "$(grep -c 'resumed at step 5$' "$1")" 4
	assert_equal "$(grep ^result "$1")" "$UNDISTURBED"
}

# Print the processes and files of alice's jobs on MACHINE... that ought to be gone.
leftovers() {
	local machine
	for machine; do
		on "$machine" pgrep --list-full --uid alice --runstates R,S,D,T
		on "$machine" find /tmp /dev/shm -user alice
	done
	find . -mindepth 1 '(' -name '.*' -o -name 'tidynode*' ')' ! -name '*.attempts'
}

assert_nothing_left() {
	assert_equal "$(leftovers "$@")" ''
}

show_job_files() {
	[[ ${BATS_TEST_COMPLETED-} || -z ${JOB-} ]] ||
		find . -maxdepth 1 -type f -size +0 -regex '.*\.\(out\|err\|log\)' -exec tail -v -n 25 {} +
}
