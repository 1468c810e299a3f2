# Slots that the test starts itself, with the variables that HTCondor would set. They go round the
# machines in SLOT_HOSTS. Slot N writes slotN.out, slotN.err and slotN.exit.

source "${BASH_SOURCE[0]%/*}/mpi.bash"

SLOTS=4
SLOT_HOSTS=(n0 n1)
SLOT_VARIABLES=()

start_slot_hosts() {
	start_machine n0
	start_machine n1
	build_mix n0
}

# host_of_slot N
host_of_slot() {
	echo "${SLOT_HOSTS[$1 % ${#SLOT_HOSTS[@]}]}"
}

# in_slot N COMMAND...
in_slot() {
	as alice "$(host_of_slot "$1")" "${@:2}"
}

# isolate_slots SETUP [UNSHARE_OPTION]...: give each slot a scratch folder and a mount namespace, in
# which root runs the shell command SETUP, as HTCondor's starter would.
isolate_slots() {
	ISOLATION=("$@")
	# shellcheck disable=SC2317 # start_slot calls it
	in_slot() {
		on "$(host_of_slot "$1")" setsid --fork unshare --mount "${ISOLATION[@]:1}" sh -ec "
			${ISOLATION[0]}"'
			install -d -m 700 -o alice "$0"
			setpriv --reuid alice --regid alice --init-groups env _CONDOR_SCRATCH_DIR="$0" "$@"
			while pgrep --ns $$ --nslist mnt --uid alice --runstates R,S,D; do sleep 0.2; done' \
			"/var/tmp/dir_$1" "${@:2}" &>/dev/null
	}
}

# shellcheck disable=SC2034 # for isolate_slots
OWN_SHM='mount -t tmpfs tmpfs /dev/shm'

# start_slot N ARGUMENT...
start_slot() {
	local slot=$1 name=${SLOT_NAME:-slot}$1
	rm -f "$name".{pid,exit}
	in_slot "$slot" env --chdir "$JOB" --unset HOME --unset USER --unset LOGNAME \
		_CONDOR_PROCNO="$slot" _CONDOR_NPROCS="$SLOTS" _CONDOR_SLOT="slot$slot" \
		_CONDOR_REMOTE_SPOOL_DIR="/spool/cluster${CLUSTER:-7}.proc0.subproc0" \
		CONDOR_MPI_PATH="/usr/bin/mpirun.$MPI" "${SLOT_VARIABLES[@]}" \
		setsid --fork as-slot "$name" condor_mpirun "${@:2}" 3>&-
	wait_until test -s "$name.pid"
}

# start_slots ARGUMENT...: slot 0 last.
start_slots() {
	local slot
	for ((slot = SLOTS - 1; slot >= 0; slot--)); do
		start_slot "$slot" "$@"
	done
}

# start_paused ARGUMENT...: and wait until mix is half way.
start_paused() {
	touch pause
	start_slots "$@"
	wait_until has slot0.out '^paused'
}

# signal_slot SIGNAL N
signal_slot() {
	on "$(host_of_slot "$2")" kill -s "$1" "$(<"slot$2.pid")"
}

# exit_codes [N]...: wait for the slots, all by default, and print their codes on a line.
# shellcheck disable=SC2120
exit_codes() {
	local slot slots=("$@") codes=()
	(($#)) || mapfile -t slots < <(seq 0 $((SLOTS - 1)))
	for slot in "${slots[@]}"; do
		wait_until test -s "${SLOT_NAME:-slot}$slot.exit" || return
		codes+=("$(<"${SLOT_NAME:-slot}$slot.exit")")
	done
	echo "${codes[*]}"
}

assert_exits() {
	assert_equal "$(exit_codes)" "$*"
}

# The wrappers' own messages, but for the one at the start.
messages() {
	grep -aho 'tidynode-mpirun: .*' slot*.err | grep -v 'after an eviction the ranks have'
}

# assert_message REGEX: it is the only one.
assert_message() {
	run messages
	assert_output --regexp "^tidynode-mpirun: $1\$"
	assert_equal "$(messages | wc -l)" 1
}

# assert_abort_named REGEX: of the rank that ran `mix abort`. On a busy host Open MPI 4.1 often
# garbles its message about the abort, and then only the exit code is known.
assert_abort_named() {
	if has slot0.err 'ORTE_ERROR_LOG: .*show_help' && ! has slot0.err 'MPI_ABORT was invoked'; then
		assert_message "$1 exited with code 7"
	else
		assert_message "$1 called MPI_Abort"
	fi
}

teardown() {
	show_job_files
	local machine
	for machine in n0 n1; do
		on "$machine" sh -c 'pkill -KILL --uid alice; rm -rf /dev/shm/* /tmp/*'
	done
}
