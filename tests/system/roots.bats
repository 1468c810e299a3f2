#!/usr/bin/env bats
# bats file_tags=matrix
# The Debian roots of tests/lab/debian-root.

load lib/common

@test "a root that cannot be built fails with apt's cause, and is not taken for built" {
	cd "$BATS_TEST_TMPDIR"
	echo 'deb http://127.0.0.1/debian stable main' >sources.list
	cat >apt.conf <<-EOF
		Dir::Etc::SourceList "$PWD/sources.list";
		Dir::Etc::SourceParts "/dev/null";
		Acquire::Retries "0";
	EOF

	# In a network namespace of its own, that mirror cannot be reached.
	APT_CONFIG=$PWD/apt.conf LAB_CACHE=$PWD/cache run -1 unshare --net "$CHECKOUT/tests/lab/forky" true

	assert_output --partial 'Network is unreachable'
	refute_output --partial 'Bad file descriptor'
	refute test -e cache/forky
}
