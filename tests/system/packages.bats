#!/usr/bin/env bats
# bats file_tags=matrix
# The Debian packages. They are built from the tarball, so that is tested too.

load lib/common

# assert_lintian_clean FOLDER [COMMAND...]: COMMAND enters the release to build on.
assert_lintian_clean() {
	run "${@:2}" make --silent deb BUILD="$1"
	assert_success
	run "${@:2}" sh -c 'lintian --fail-on error,warning "$0"/packages/*.changes' "$1"
	assert_success
}

setup() {
	cd "$CHECKOUT" || return
	work=$(mktemp -d /var/tmp/tidynode-packages.XXXXXX)
}

teardown() {
	rm -rf "$work"
}

@test "the packages of this release are lintian-clean, and only the wrappers need no Slurm" {
	assert_lintian_clean "$work" env DEB_BUILD_OPTIONS=noopt

	run dpkg-deb --field "$work"/packages/tidynode-spank_*.deb Depends
	assert_output --partial "slurm-wlm-basic-plugins (<< $(slurmd -V | grep -oP '\d+\.\d+(?=\.)').99)"
	run dpkg-deb --field "$work"/packages/tidynode_*.deb Depends
	assert_output --regexp 'libslurm[0-9]+'
	run dpkg-deb --field "$work"/packages/tidynode-wrappers_*.deb Depends
	assert_output --regexp '^libc6 [^,]*$'
	run dpkg-deb --field "$work"/packages/libpam-tidynode_*.deb Depends
	assert_output --regexp '^tidynode [^,]*, libc6 [^,]*, libpam0g [^,]*$'
}

@test "Debian 13's packages are lintian-clean, and work in a clean root" {
	assert_lintian_clean "$work" tests/lab/debian13

	# What the lab needs of a build, with nothing staged.
	mkdir -p "$work"/{stage,tests/tools}
	cp "${BUILD:-build}/tests/tools/syslog-sink" "$work/tests/tools"
	tests/lab/debian13 --clean env BUILD="$work" bats --tap tests/system/packaged/clean-root.bats
}

@test "the packages build on forky, for its Slurm" {
	local release
	release=$(tests/lab/forky slurmd -V | grep -oP '\d+\.\d+(?=\.)')

	tests/lab/forky env DEB_BUILD_OPTIONS='noopt nostrip' make --silent deb BUILD="$work"

	run dpkg-deb --field "$work"/packages/tidynode-spank_*.deb Depends
	assert_output --partial "slurm-wlm-basic-plugins (<< $release.99)"
	tests/lab/forky sh -c 'apt-get --simulate --no-install-recommends install "$0"/packages/*.deb' "$work"
}
