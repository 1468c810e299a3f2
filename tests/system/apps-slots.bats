#!/usr/bin/env bats
# bats file_tags=matrix
# Real LAMMPS under tidynode-mpirun.
# shellcheck disable=SC2034

load lib/common
load lib/slots

setup_file() {
	start_slot_hosts
}

@test "LAMMPS is recognised in each slot, and resumes" {
	new_job
	SLOTS=2
	cp "$CHECKOUT"/tests/system/apps/lammps/* .
	SLOT_VARIABLES=(LD_PRELOAD=/usr/local/bin/hold.so "HOLD_MARK=$JOB/held" HOLD_PROGRAM=lmp HOLD_AT=30
		HOLD_UNTIL=STOP OMP_NUM_THREADS=1)
	start_slots lmp -- -in in.melt
	wait_until -t 60 test -e held

	signal_slot TERM 1

	assert_exits 143 143
	assert_message '.*save confirmed.*'
	start_slots lmp -- -in in.melt
	assert_exits 0 0
	assert has slot0.out '^Reading restart file'
	assert has melt.dump '^1000$'
}
