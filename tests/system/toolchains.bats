#!/usr/bin/env bats
# bats file_tags=matrix
# The compilers and libraries of other systems: see tests/lab/toolchain.

load lib/common

setup() {
	cd "$CHECKOUT" || return
	el8=${BUILD:-build}/el8
}

# build_with TOOLCHAIN TARGET...
build_with() {
	tests/lab/toolchain "$1" --silent --keep-going WERROR=1 "${@:2}"
}

@test "Enterprise Linux 8's toolchain builds everything without a warning" {
	build_with el8 all test-tools

	run readelf --string-dump .comment "$el8/obj/epilog/main.o"
	assert_output --partial ' 8.5.0'
	run readelf --dynamic "$el8/tidynode-epilog"
	assert_output --partial '[libcgroup.so.1]'
	run readelf --dynamic "$el8/pam_tidynode.so"
	assert_output --partial '[libpam.so.0]'
}

@test "the unit tests pass on Enterprise Linux 8's glibc" {
	build_with el8 "$el8/tests/unit"

	run env LD_TRACE_LOADED_OBJECTS=1 "$el8/tests/unit"
	assert_equal "$(awk '$1 == "libc.so.6" { print $3 }' <<<"$output" | xargs realpath | xargs basename)" libc-2.28.so
	setarch --addr-no-randomize tests/unit/run "$el8/tests/unit"
}

@test "Enterprise Linux 8's glibc and libcgroup find, thaw and empty jobs' cgroups" {
	local libraries
	build_with el8 stage
	# The lab's machines do not see the toolchain's folder, so its libraries are staged too, with
	# the two that glibc loads by itself.
	mapfile -t libraries < <(LD_TRACE_LOADED_OBJECTS=1 "$el8/tidynode-epilog" | grep -o "$LAB_CACHE/[^ ]*")
	cp --parents --dereference --target-directory "$el8/stage" "${libraries[@]}" \
		"$LAB_CACHE"/toolchain-el8/conda/{lib/libgcc_s.so.1,*/sysroot/lib64/libnss_files.so.2}

	# The machines have Debian's libslurm, which does not load on this glibc.
	BUILD=$el8 bats --filter-tags '!libslurm' tests/system/sweep-cgroups.bats
}

@test "a cross compiler for aarch64 builds the programs without a warning, and notices that it has no libcgroup or PAM" {
	build_with aarch64 all

	run readelf --file-header --dynamic "${BUILD:-build}/aarch64/tidynode-epilog"
	assert_output --partial AArch64
	assert_output --partial libjansson
	refute_output --partial libcgroup
	refute test -e "${BUILD:-build}/aarch64/pam_tidynode.so"
}
