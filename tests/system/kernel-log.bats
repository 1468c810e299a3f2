#!/usr/bin/env bats
# bats file_tags=host
# The kernel_log check. tests/unit/gpu_xid.c reads the real /dev/kmsg.

load lib/common
load lib/kernel-log

export NODE=solo
readonly DISK='blk_update_request: I/O error, dev sda, sector 8'

setup_file() {
	start_machine solo
}

setup() {
	on solo rm -rf /run/tidynode
	empty_kernel_log
}

@test "each message counts once, also after the kernel has overwritten it, until root clears it" {
	configure solo <<<"kernel_log disk { matches = {'^mce:', 'I/O error'}  except = 'dev sr0'  count = 3 }"
	kernel_says "$DISK" 'I/O error, dev sr0' 'eth0: link up' 'mce: event'
	assert_equal "$(verdict)" '2 matched since boot'
	assert_equal "$(verdict)" '2 matched since boot'

	overwrite_kernel_log
	kernel_says "$DISK" 'tidynode: clear kernel_log other'
	assert_equal "$(verdict)" \
		"expected fewer than 3 such messages since boot, found at least 3, the last '$DISK'"
	kernel_says 'tidynode: clear kernel_log disk' "$DISK"
	assert_equal "$(verdict)" '1 matched since boot'
}

@test "a dry run stores nothing, and new patterns are tried on the whole log" {
	configure solo <<<"kernel_log disk { matches = 'mce' }"
	kernel_says "$DISK"
	assert_equal "$(verdict --dry-run)" '0 matched since boot'
	refute exists solo /run/tidynode/cursors
	assert_equal "$(verdict)" '0 matched since boot'

	configure solo <<<"kernel_log disk { matches = 'I/O' }"
	assert_equal "$(verdict)" "expected no such message since boot, found '$DISK'"
}

@test "a message counts only within its time, and a new one does whatever the kernel's clock says" {
	configure solo <<<"kernel_log disk { matches = 'I/O'  within = $((10 * LAB_PATIENCE))s }"
	kernel_says "$DISK"
	assert_regex "$(verdict)" '^0 matched within '
	kernel_says "$DISK"
	assert_regex "$(verdict)" '^expected no such message within '
}

@test "a log that cannot be read fails the check" {
	configure solo <<<"kernel_log disk { matches = 'I/O' }"
	on solo rm /dev/kmsg
	assert_equal "$(verdict)" 'cannot read /dev/kmsg: No such file or directory'
}
