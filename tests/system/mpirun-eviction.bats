#!/usr/bin/env bats
# bats file_tags=matrix,forky
# tidynode-mpirun turns an eviction of any slot into one checkpoint of the whole job.
# shellcheck disable=SC2016,SC2034

load lib/common
load lib/slots

setup_file() {
	start_slot_hosts
}

@test "SIGTERM to one slot saves every rank, the slow one too, and the rerun resumes" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		start_paused mix -- slow 2
		signal_slot TERM 3
		signal_slot TERM 3
		assert_exits 143 143 143 143
		assert_saved_once slot0.out
		assert_message 'evicted by SIGTERM to slot 3 \(n1\); save confirmed after .*; exit 143'
		assert_nothing_left n0 n1

		start_slots mix -- slow 2
		assert_exits 0 0 0 0
		assert_resumed slot0.out
		assert_equal "$(find . -name '*.attempts')" ''
	done
}

# A rank that cannot hear of the eviction from the others.
write_loner() {
	script loner <<<'exec python3 loner.py "$@"'
	cat >loner.py <<-'EOF'
		import os, signal, sys, time
		rank = os.environ["TIDYNODE_RANK"]
		signal.signal(signal.SIGUSR1, lambda *_: open("signals", "a").write(rank + "\n"))
		open("ready." + rank, "w").close()
		while not os.path.exists("leave"):
		    time.sleep(0.05)
		sys.exit(int(sys.argv[1]))
	EOF
}

# all_ranks_are_ready COUNT
all_ranks_are_ready() {
	local rank
	for ((rank = 0; rank < $1; rank++)); do
		[[ -e ready.$rank ]] || return
	done
}

# start_loners EXIT_CODE [OPTION]...: two slots of two ranks.
start_loners() {
	new_job
	write_loner
	SLOTS=2
	start_slots loner --ranks-per-slot 2 --verbose "${@:2}" -- "$1"
	wait_until all_ranks_are_ready 4
}

signalled_ranks_are() {
	[[ $(sort signals 2>/dev/null | xargs) == "$1" ]]
}

@test "every rank gets one signal, however many slots get SIGTERM" {
	start_loners 0
	signal_slot TERM 0
	signal_slot TERM 1
	wait_until signalled_ranks_are '0 1 2 3'
	signal_slot TERM 0
	signal_slot USR1 1
	touch leave
	assert_exits 143 143
	assert signalled_ranks_are '0 1 2 3'
}

@test "--signal-ranks one signals rank 0 alone" {
	start_loners 0 --signal-ranks one
	signal_slot TERM 1
	wait_until signalled_ranks_are 0
	wait_until has slot1.out 'told to save'
	touch leave
	assert_exits 143 143
	assert signalled_ranks_are 0
	assert_message '.*save confirmed.*'
}

@test "with --checkpoint-exit, a job that finishes while it is evicted is not rerun" {
	start_loners 0 --checkpoint-exit 85
	signal_slot TERM 1
	wait_until signalled_ranks_are '0 1 2 3'
	touch leave
	assert_exits 0 0
}

@test "a rank whose checkpoint file is complete is not ended while another may need it" {
	start_loners 0 --checkpoint-file state.%r
	signal_slot TERM 0
	wait_until signalled_ranks_are '0 1 2 3'
	touch state.{0,1,2}
	wait_until has slot0.out 'rank 0 exited'
	wait_until has slot0.out 'rank 1 exited'
	assert_equal "$(on n0 pgrep --count --full '^python3 loner.py')" 2

	touch state.3
	assert_exits 143 143
	assert_message '.*save confirmed.*'
	assert_nothing_left n0 n1
}

@test "a stop file asks all ranks, and their checkpoints are carried out and back for the rerun" {
	new_job
	script halting <<-'EOF'
		echo "$@" >>arguments
		if [ $# -gt 0 ]; then exec test -e "state.$TIDYNODE_RANK"; fi
		touch "ready.$TIDYNODE_RANK"
		until [ -e STOP ]; do sleep 0.05; done
		touch "state.$TIDYNODE_RANK"
	EOF
	SLOTS=2
	options=(--stop-file STOP --checkpoint-file state.%r --resume-args again --attempt-log attempts.txt
		--after-save 'cp state.$TIDYNODE_RANK kept.$TIDYNODE_RANK'
		--before-resume 'cp kept.$TIDYNODE_RANK state.$TIDYNODE_RANK')
	start_slots halting "${options[@]}"
	wait_until all_ranks_are_ready 2

	# Rank 0 saves and exits before its slot can pass the eviction on.
	signal_slot STOP 0
	signal_slot TERM 1
	wait_until test -e state.0 -a -e kept.1
	wait_until test -e kept.0
	signal_slot CONT 0

	assert_exits 143 143
	assert_message '.*save confirmed.*'
	rm state.{0,1}
	start_slots halting "${options[@]}"
	assert_exits 0 0
	assert_equal "$(grep -c again arguments)" 2
	assert_equal "$(wc -l <attempts.txt)" 2
}

@test "a rank starts with no signal blocked" {
	new_job
	SLOTS=1
	start_slots grep -- SigBlk /proc/self/status
	assert_exits 0
	assert has slot0.out '^SigBlk:\s0+$'
}

@test "143 from the program itself becomes 1" {
	new_job
	script quit <<<'exit 143'
	SLOTS=1
	start_slots quit
	assert_exits 1
}

@test "a save that hangs is ended, and not rerun for ever" {
	new_job
	options=(--checkpoint-timeout 1 --max-restarts 2 mix -- stuck 1)
	start_paused "${options[@]}"
	signal_slot TERM 0
	assert_exits 143 143 143 143
	assert_message '.*save timed out.*'
	assert_nothing_left n0 n1

	rm state.*
	start_paused "${options[@]}"
	signal_slot TERM 0
	assert_exits 124 124 124 124
	assert_message '.*giving up after 2 attempts in a row with no confirmed save; exit 124'
}

as_first_attempt() {
	printf '%s\n' 'NumShadowStarts = 1' 'OnExitRemove = ExitCode =!= 143' >job.ad
	SLOT_VARIABLES=(_CONDOR_JOB_AD=job.ad)
}

@test "an eviction while slots are missing ends the others at once" {
	new_job
	as_first_attempt
	for slot in 0 1 2; do
		start_slot "$slot" mix --verbose
	done
	wait_until has slot1.out 'one of 4 slots'
	signal_slot TERM 1
	assert_equal "$(exit_codes 0 1 2)" '143 143 143'
	assert_message '.*evicted.* during start-up; exit 143'
}

@test "an eviction before slot 0 has started ends slot 0 too" {
	new_job
	as_first_attempt
	SLOTS=2
	start_slot 1 mix --verbose
	wait_until has slot1.out 'one of 2 slots'
	signal_slot TERM 1
	assert_equal "$(exit_codes 1)" 143
	start_slot 0 mix
	assert_exits 143 143
}

@test "an eviction while some ranks have not started ends those that have at once" {
	new_job
	# Stands in for an mpirun that is slow to reach slot 1. Its fourth argument is the agent.
	script late-mpirun <<-'EOF'
		[ "$1" = --version ] && exec echo HYDRA
		"$4" slot0 'PMI_RANK=0 MPI_LOCALRANKID=0 $TIDYNODE_MPIRUN_SCRATCH/tidynode-rank'
	EOF
	script deaf <<<'touch started; exec sleep infinity'
	SLOTS=2 SLOT_VARIABLES=(CONDOR_MPI_PATH=./late-mpirun)
	start_slots deaf --checkpoint-timeout 1h --time-allowed 2h
	wait_until test -e started
	signal_slot TERM 0
	assert_exits 143 143
	assert_message '.* during start-up; exit 143'
	assert_nothing_left n0 n1
}

# Whoever goes by the job's full path on n0 hangs from here on.
stall_file_server() {
	server=$(on n0 stuck-mount "$JOB")
}

mend_file_server() {
	on n0 kill "$server"
	on n0 umount --lazy --no-canonicalize "$JOB"
}

@test "a stalled file server does not keep a slot that is evicted during start-up" {
	new_job
	as_first_attempt
	start_slot 0 mix --verbose
	wait_until compgen -G '.mix.*' >/dev/null
	stall_file_server
	signal_slot TERM 0
	assert_equal "$(exit_codes 0)" 143
	mend_file_server
}

@test "nor one whose rank is killed" {
	start_loners 0
	stall_file_server
	on n0 pkill -KILL --newest --exact tidynode-rank
	assert_regex "$(exit_codes)" '^[1-9][0-9]* 0$'
	assert_message 'the job .*'
	mend_file_server
}

# One wait for the server for each rank would outlast the patience of exit_codes.
@test "nor one whose many ranks are killed together" {
	new_job
	script idler <<<'touch "ready.$TIDYNODE_RANK"; exec sleep infinity'
	SLOTS=1
	start_slots idler --ranks-per-slot $((24 * LAB_PATIENCE))
	wait_until all_ranks_are_ready $((24 * LAB_PATIENCE))
	stall_file_server
	on n0 pkill -KILL --exact tidynode-rank
	assert_regex "$(exit_codes)" '^[1-9][0-9]*$'
	mend_file_server
}

# Time enough for a loaded machine to show that it is alive.
HEARTBEAT=(--heartbeat-timeout $((4 * LAB_PATIENCE)))

@test "a slot that is killed ends the rest as an eviction" {
	for mpi in "${MPIS[@]}"; do
		new_job "$mpi"
		start_paused mix "${HEARTBEAT[@]}"
		stop_machine n1
		start_machine n1
		assert_equal "$(exit_codes 0 2)" '143 143'
		assert_message 'slot ([13]) \(n1\) was lost, with rank [13]; exit 143'
		assert_nothing_left n0
	done
}

@test "so does slot 0, and what it left does not disturb the rerun" {
	new_job
	SLOTS=2
	start_paused mix --ranks-per-slot 2 "${HEARTBEAT[@]}"
	stop_machine n0
	start_machine n0
	assert_equal "$(exit_codes 1)" 143
	assert_message 'slot 0 \(n0\) was lost, with rank 0 and 1 more; exit 143'
	assert_nothing_left n1

	start_slots mix --ranks-per-slot 2
	assert_exits 0 0
	assert_equal "$(<slot0.out)" "$UNDISTURBED"
}
