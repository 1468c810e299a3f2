#!/usr/bin/env bats
# bats file_tags=matrix

load lib/common

@test "a short soak: a gang that is evicted at random moments loses no confirmed save" {
	run "$CHECKOUT/tests/soak/gang" 8 3>&-

	assert_success
	assert_output --partial '8 evictions'
}
