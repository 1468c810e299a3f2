#!/usr/bin/env bats
# bats file_tags=debian13,forky
# What tidynode-mpirun does for MPICH alone.
# shellcheck disable=SC2016,SC2034

load lib/common
load lib/slots

setup_file() {
	start_slot_hosts
}

@test "an MPI_Abort does not overtake its reason when Hydra is slow to read" {
	new_job mpich
	SLOTS=1
	start_paused mix --ranks-per-slot 2 -- bail 1
	proxy=$(on n0 pgrep hydra_pmi_proxy)
	spawn root n0 strace -e trace=read -e inject=read:delay_enter=200ms -o /dev/null -p "$proxy"
	wait_until on n0 grep -qE '^TracerPid:\s+[1-9]' "/proc/$proxy/status"
	touch resume

	assert_exits 7
	assert has slot0.out '^bailing out$'
	assert has slot0.err 'application called MPI_Abort'
	assert_message 'rank 1 on slot 0 \(n0\) called MPI_Abort'
}

@test "with a /dev/shm for each slot, an MPICH without UCX is told why it is slower" {
	new_job mpich
	script without-ucx <<<'[ "$1" != --version ] || exec echo HYDRA; exec mpirun.mpich "$@"'
	SLOTS=2 SLOT_HOSTS=(n0) SLOT_VARIABLES=(CONDOR_MPI_PATH=./without-ucx)
	isolate_slots "$OWN_SHM"
	start_slots mix
	assert_exits 0 0
	assert_message 'warning: slots 0 and 1 .* its own /dev/shm; .*MOUNT_PRIVATE_DEV_SHM set to False'
}
