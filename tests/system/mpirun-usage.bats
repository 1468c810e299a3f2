#!/usr/bin/env bats
# bats file_tags=matrix
# What submit files rely on in tidynode-mpirun, under its old name condor_mpirun.
# shellcheck disable=SC2016,SC2034

load lib/common
load lib/slots

setup_file() {
	start_slot_hosts
}

setup() {
	new_job
	SLOTS=1
}

# refused EXIT_CODE MESSAGE_REGEX ARGUMENT...
refused() {
	start_slots "${@:3}"
	assert_exits "$1"
	assert_message "$2"
	assert_nothing_left n0
}

@test "--help and --version need no HTCondor" {
	run -0 as alice n0 condor_mpirun -h
	assert_line --partial -- '--ld-libs PATH'
	run -0 as alice n0 tidynode-mpirun --version
	assert_output --regexp '^tidynode-mpirun [0-9.]+$'
}

@test "bad usage and a missing executable give 126, and a plain file 127" {
	touch plain
	refused 126 'no executable is named.*'
	refused 126 'unknown option --bogus.*' mix --bogus
	refused 126 '-s needs a value' mix -s
	refused 126 '--ranks-per-slot.*' mix --ranks-per-slot 0
	refused 126 '--before-limit: HTCondor does not .*' mix --before-limit 5m
	refused 126 'cannot append to no/where: No such file or directory' mix --stdout no/where
	refused 126 'cannot find the executable absent: No such file or directory' absent
	refused 127 'plain is not an executable file' plain
}

@test "without HTCondor, a shared folder or an MPI, it says what to change" {
	run -126 as alice n0 condor_mpirun true
	assert_output --partial 'not started by HTCondor'
	run -126 as alice n0 env _CONDOR_JOB_AD=/dev/null condor_mpirun true
	assert_output --partial 'universe = parallel'

	SLOT_VARIABLES=("_CONDOR_SCRATCH_DIR=$JOB")
	refused 126 'the slots have no shared folder.*should_transfer_files = NO"' mix
	SLOT_VARIABLES=(CONDOR_MPI_PATH=/nowhere)
	refused 126 'cannot find mpirun in /nowhere: .*set CONDOR_MPI_PATH.*' mix
	SLOT_VARIABLES=(CONDOR_MPI_PATH=/bin/true)
	refused 126 '.*/true is not Open MPI 4 or later, nor MPICH.*' mix
}

@test "slots that do not report are named" {
	SLOTS=3
	start_slot 0 mix --start-timeout 1
	assert_equal "$(exit_codes 0)" 126
	assert_message 'slot 1, 2 did not report within 1s: .*share the folder.*'
	assert_nothing_left n0

	rm slot0.*
	start_slot 1 mix --start-timeout 1
	assert_equal "$(exit_codes 1)" 126
	assert_message 'slot 0 did not report within 1s: .*'
}

@test "an mpirun that starts no ranks is given up on" {
	script idle <<<'[ "$1" != --version ] || exec echo HYDRA; exec sleep infinity'
	SLOT_VARIABLES=(CONDOR_MPI_PATH=./idle)
	refused 126 'the ranks on slot 0 \(n0\) failed to start within --start-timeout' \
		mix --start-timeout 2
}

@test "a folder that another user has prepared is not used" {
	install -d -m 777 -o "$(uid_of bob)" tidynode-condor-cluster7.proc0.subproc0
	start_slots mix
	assert_exits 126
	assert has slot0.err 'the slots cannot meet in'
	assert_equal "$(find tidynode-* -mindepth 1)" ''
}

@test "--stdout and --stderr append, and --keep-logs copies" {
	script talk <<<'echo said; echo complained >&2'
	echo before | tee mpiout mpierr notes.txt
	mkdir folder.out
	chown "$(uid_of alice)" mpi???
	start_slots -k talk -s mpiout -e mpierr
	assert_exits 0
	assert_equal "$(cat mpiout mpierr | xargs)" 'before said before complained'

	kept=$(echo cluster7.proc0.subproc0.*)
	assert_regex "$kept" '^cluster7\.proc0\.subproc0\.[0-9]{14}\.log$'
	assert_equal "$(cd "$kept" && echo *)" 'mpierr mpiout slot0.err slot0.out'
	assert cmp mpiout "$kept/mpiout"
}

@test "--verbose and --debug give the time, host and slot on each line" {
	SLOTS=2
	start_slots -v true
	assert_exits 0 0
	verbose_lines=$(wc -l <slot1.out)
	start_slots -d true
	assert_exits 0 0
	assert [ "$verbose_lines" -gt 0 -a "$(wc -l <slot1.out)" -gt "$verbose_lines" ]
	refute grep -vE '^[0-9-]{10} [0-9:.]{12} n1 slot 1: ' slot1.out
}

@test "the executable may be rebuilt in place while the job runs" {
	SLOTS=4
	start_paused mix
	echo rubbish >mix
	touch resume
	assert_exits 0 0 0 0
	assert_equal "$(tail -n 1 slot0.out)" "$UNDISTURBED"
	assert_nothing_left n0 n1
}

@test "CONDOR_MPI_PATH's bin and lib are on every rank's paths" {
	mkdir -p mpi/{bin,lib}
	script mpi/bin/mpirun <<<'exec /usr/bin/orterun --noprefix "$@"'
	script show <<<'echo "$PATH" | grep -F "$1/bin:" && echo "$LD_LIBRARY_PATH" | grep -F "$1/lib"'
	SLOTS=2 SLOT_VARIABLES=("CONDOR_MPI_PATH=$JOB/mpi")
	start_slots show -- "$JOB/mpi"
	assert_exits 0 0
	assert_equal "$(wc -l <slot0.out)" 4
}

@test "two jobs share a folder, and evicting one leaves the other running" {
	SLOTS=2
	CLUSTER=8 SLOT_NAME=other start_slots sh -- -c \
		'touch "up.$TIDYNODE_RANK"; until [ -e leave ]; do sleep 0.1; done'
	wait_until test -e up.0 -a -e up.1
	start_paused mix
	signal_slot TERM 1
	assert_exits 143 143
	touch leave
	SLOT_NAME=other assert_exits 0 0
}

@test "the start says how long a save may take, and warns of what would lose work" {
	printf '%s\n' 'OnExitRemove = true' 'Cpus = 1' >ad
	SLOT_VARIABLES=(_CONDOR_JOB_AD=ad _CONDOR_MACHINE_AD=ad)
	start_slots true --ranks-per-slot 2 --checkpoint-timeout 55m
	assert_exits 0
	run cat slot0.err
	assert_line --partial 'the ranks have 55m to save; HTCondor allows 30s'
	assert_line --partial 'HTCondor may kill the job first'
	assert_line --partial '"on_exit_remove = (ExitCode =!= 143)"'
	assert_line --partial '"request_cpus = 2"'
}

@test "the manual's example gives each rank its own output files" {
	example=$CHECKOUT/conf/examples/per-rank-output
	assert grep -qF "$(tail -n 1 "$example")" "$CHECKOUT/man/tidynode-mpirun.1"
	cp "$example" .
	SLOTS=4
	touch pause
	start_slots per-rank-output -- ./mix
	wait_until has rank0.out '^paused'
	signal_slot TERM 2
	assert_exits 143 143 143 143
	for rank in 0 1 2 3; do
		assert_equal "$(grep -o '^rank . saved' "rank$rank.out")" "rank $rank saved"
	done
}
