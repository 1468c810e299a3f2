# The HTCondor pool, and MPI jobs in it that are submitted with conf/examples/mpi.sub.

source "${BASH_SOURCE[0]%/*}/mpi.bash"

# start_pool [CONFIGURATION_LINE]...
start_pool() {
	start_lab
	"$CHECKOUT/tests/lab/condor" start "$@"
	build_mix cm
}

# submit_mix 'ARGUMENTS' [SUBMIT_LINE]...: sets CLUSTER.
submit_mix() {
	local line appended=()
	for line in "arguments = \"--verbose -s mpi.out -e mpi.err mix $1\"" \
		"environment = CONDOR_MPI_PATH=/usr/bin/mpirun.$MPI" "${@:2}"; do
		appended+=(-append "$line")
	done
	CLUSTER=$(as alice cm env --chdir "$JOB" \
		condor_submit -terse "${appended[@]}" /src/conf/examples/mpi.sub)
	CLUSTER=${CLUSTER%%.*}
}

# The same, and wait until mix is half way. A rerun does not pause again.
submit_paused() {
	touch pause
	submit_mix "$@"
	wait_until has mpi.out '^paused'
}

# host_of SLOT
host_of() {
	awk '{ sub(/\.lab$/, "", $3); print $3; exit }' "slot$1.out"
}

# A host with some of the job's slots, but not slot 0. As a host has two, there always is one.
worker_host() {
	local slot
	for slot in 1 2 3; do
		host_of "$slot"
	done | grep -m 1 -vx "$(host_of 0)"
}

# forget_host MACHINE: or the collector offers its slots for another 15 minutes.
forget_host() {
	printf '%s\n' 'MyType = "Query"' 'TargetType = "Machine"' \
		"Requirements = Machine == \"$1.lab\"" | on cm condor_advertise INVALIDATE_STARTD_ADS
}

# Wait for the job to leave the queue with exit code $1.
assert_completes_with() {
	wait_until -t 120 has job.log 'Job terminated\.'
	run grep -A 1 'Job terminated\.' job.log
	assert_output --partial "(return value $1)"
}

assert_saved_and_resumed() {
	assert_completes_with 0
	assert_saved_once mpi.out
	assert_resumed mpi.out
	assert_nothing_left n1 n2 n3
}

show_pool_files() {
	show_job_files
	[[ ${BATS_TEST_COMPLETED-} ]] || tail -v -n 20 "$LAB"/cm/var/log/condor/{Sched,Shadow}Log
}

teardown() {
	show_pool_files
	as alice cm condor_rm -all &>/dev/null || true
}
