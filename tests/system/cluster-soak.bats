#!/usr/bin/env bats
# bats file_tags=matrix

load lib/common

@test "a short soak: through kills, requeues and restarts nothing is lost, drained or left" {
	run "$CHECKOUT/tests/soak/cluster" 64 3>&-
	assert_success
	assert_line --partial 'nothing lost, drained or left'
}
