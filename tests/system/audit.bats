#!/usr/bin/env bats
# bats file_tags=host
# tests/audit, which `make lint` runs, on a copy of the source that breaks one rule at a time.

load lib/common

setup() {
	cp -R "$CHECKOUT"/{admin,check,cleanup,epilog,evict,lib,prolog,spank} "$BATS_TEST_TMPDIR"
}

# audit_with FILE LINE
audit_with() {
	echo "$2" >>"$BATS_TEST_TMPDIR/$1"
	run "$CHECKOUT/tests/audit" "$BATS_TEST_TMPDIR"
}

@test "a destructive call outside destroy.c fails, also in a file that has listed ones" {
	audit_with cleanup/tree.c '/* unlink(path) */ puts("kill(pid)");'
	assert_success

	echo 'shmctl(id, IPC_RMID, NULL);' >>"$BATS_TEST_TMPDIR/cleanup/ipc.c"
	echo 'syscall(SYS_umount2, path, 0);' >>"$BATS_TEST_TMPDIR/spank/plugin.c"
	audit_with lib/sys/child.c '(void)kill(pid, SIGKILL);'
	assert_failure
	assert_line --partial 'cleanup/ipc.c IPC_RMID 1'
	assert_line --partial 'spank/plugin.c umount2 1'
	assert_line --partial 'lib/sys/child.c kill 4'
}

@test "a second test for a dry run, an impure rule and a circle of includes each fail" {
	echo 'if (sweep->mode == SWEEP_ACT)' >>"$BATS_TEST_TMPDIR/cleanup/tree.c"
	echo '	stat(path, &status);' >>"$BATS_TEST_TMPDIR/cleanup/rules.c"
	audit_with cleanup/destroy.c '#include "cleanup/tree.h"'
	assert_failure
	assert_line --partial 'cleanup/tree.c:if (sweep->mode'
	assert_line '  stat'
	assert_line --partial 'tsort: cleanup/destroy'
}
