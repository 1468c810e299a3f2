#!/usr/bin/env bats
# bats file_tags=matrix,debian13,forky
# The slots of one host share an MPI daemon and memory, and each rank stays in its own slot.
# shellcheck disable=SC2016,SC2034

load lib/common
load lib/slots

setup_file() {
	start_slot_hosts
	start_machine alone
	on alone ip link delete eth0
}

setup() {
	SLOTS=2 SLOT_HOSTS=(n0)
}

@test "ranks share memory with all of their host, under one daemon" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		SLOTS=3 SLOT_HOSTS=(n0 n0 n1)
		script counted <<<'./mix share; pgrep -cx "orted|prted|hydra_pmi_proxy" >>daemons'
		start_slots counted
		assert_exits 0 0 0
		# Debian's MPICH 5 has no shared windows under plain mpirun either.
		as alice n0 "mpirun.$mpi" -host localhost:2 -n 2 "$JOB/mix" share >plain.out
		assert_equal "$(sharers slot0.out)" "$(sharers plain.out),2"
		assert_equal "$(xargs <daemons)" '1 1 1'
		refute messages
		assert_nothing_left n0 n1
	done
}

@test "slots of one host need not be in a row, but for MPICH" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		SLOTS=3 SLOT_HOSTS=(n0 n1)
		start_slots mix -- share
		assert_exits 0 0 0
		assert_equal "$(sharers slot0.out)" "$([[ $mpi == mpich ]] && echo 0,1,2 || echo '0 2,1')"
	done
}

@test "with a mapping of the user's, each slot still gets its number of ranks" {
	new_job
	SLOTS=3 SLOT_HOSTS=(n0 n1)
	start_slots printenv --mpirun-arg={--map-by,slot} -- _CONDOR_PROCNO
	assert_exits 0 0 0
	assert_equal "$(sort slot0.out | xargs)" '0 1 2'
}

@test "a rank under another slot's daemon has its own slot's session, CPUs and variables" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		# shellcheck disable=SC2317
		in_slot() {
			as alice n0 taskset -c $(($1 % $(nproc))) env "ONLY_$1=yes" "${@:2}"
		}
		script show <<-'EOF'
			[ $(ps -o sid= -p $$) = "$(cat "slot$TIDYNODE_RANK.pid")" ] || exit 9
			echo $TIDYNODE_RANK $_CONDOR_SLOT $(env | grep ^ONLY) $(taskset -cp $$ | cut -d : -f 2)
		EOF
		start_slots show
		assert_exits 0 0
		assert_equal "$(sort slot0.out | paste -sd ,)" \
			"0 slot0 ONLY_0=yes 0,1 slot1 ONLY_1=yes $((1 % $(nproc)))"
	done
}

@test "mpirun's working folder and signals reach a rank of another slot" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		install -d -o "$(uid_of alice)" inner
		script waiter <<-'EOF'
			trap 'exit 0' USR2
			touch "up.$TIDYNODE_RANK"
			while :; do sleep 0.1; done
		EOF
		start_slots waiter --mpirun-arg={-wdir,"$JOB/inner"}
		wait_until test -e inner/up.0 -a -e inner/up.1
		on n0 pkill -USR2 --full '^/[^ ]*/tidynode-rank$'
		assert_exits 0 0
	done
}

@test "a rank that mpirun kills is gone, whichever slot it is in" {
	new_job
	script idler <<<'touch "up.$TIDYNODE_RANK"; exec sleep infinity'
	start_slots idler
	wait_until test -e up.0 -a -e up.1
	signal_slot STOP 0
	signal_slot STOP 1
	on n0 pkill -KILL --full '^/[^ ]*/tidynode-rank$'
	wait_until not on n0 pgrep --uid alice --runstates R,S --full '^sleep infinity'
	signal_slot CONT 0
	signal_slot CONT 1
	assert_regex "$(exit_codes)" '^[1-9][0-9]* 0$'
	assert_nothing_left n0
}

@test "with a /dev/shm for each slot, Open MPI still shares memory, and leaves none" {
	new_job
	isolate_slots "$OWN_SHM"
	start_slots mix -- share
	assert_exits 0 0
	assert_equal "$(sharers slot0.out)" '0 1'
	refute messages
	assert_equal "$(on n0 find /var/tmp -path '*/dir_*/*')$(on n0 ipcs -m | grep alice)" ''
}

# assert_kept_apart CAUSE_REGEX
assert_kept_apart() {
	start_slots mix -- share
	assert_exits 0 0
	assert_equal "$(sharers slot0.out)" 0,1
	assert_message "warning: slots 0 and 1 are on one host, .* slower: $1"
}

@test "slots that cannot reach each other's folders run apart, and slot 0 says why" {
	new_job
	isolate_slots "$OWN_SHM; mount -t tmpfs tmpfs /var/tmp"
	assert_kept_apart 'they cannot reach .*--ranks-per-slot auto.*LVM_HIDE_MOUNT.*'
}

@test "so do slots with namespaces of their own" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		isolate_slots true --ipc
		assert_kept_apart 'each has its own namespaces.*USE_PID_NAMESPACES.*'
	done
}

@test "--daemon-per-slot keeps them apart without a warning" {
	new_job
	start_slots mix --daemon-per-slot -- share
	assert_exits 0 0
	assert_equal "$(sharers slot0.out)" 0,1
	refute messages

	SLOTS=4 SLOT_HOSTS=(n0 n1)
	start_slots mix --daemon-per-slot
	assert_exits 0 0 0 0
	assert_equal "$(<slot0.out)" "$UNDISTURBED"
}

@test "a job runs, saves and resumes on a host that has only loopback" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		SLOTS=4 SLOT_HOSTS=(alone)
		start_paused mix -- slow 2
		signal_slot TERM 3
		assert_exits 143 143 143 143
		assert_saved_once slot0.out
		assert_nothing_left alone
		start_slots mix
		assert_exits 0 0 0 0
		assert_resumed slot0.out
	done
}

@test "--ranks-per-slot auto gives each slot as many ranks as it has CPUs" {
	new_job
	for slot in 1 0; do
		echo "Cpus = $((slot + 1))" >"ad$slot"
		SLOT_VARIABLES=("_CONDOR_MACHINE_AD=ad$slot")
		start_slot "$slot" mix --ranks-per-slot auto -- abort 2
	done
	assert_regex "$(exit_codes)" '^[1-9][0-9]* 0$'
	assert_abort_named 'rank 2 on slot 1 \(n0\)'

	SLOTS=1 SLOT_VARIABLES=()
	rm slot?.*
	start_slots mix --ranks-per-slot auto
	assert_exits 126
	assert_message '--ranks-per-slot auto: .* give a number'
}
