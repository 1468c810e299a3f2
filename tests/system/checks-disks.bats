#!/usr/bin/env bats
# bats file_tags=vm
# File systems that no longer do what the mount table and the client's cache say.

load lib/common
load lib/nfs

setup_file() {
	start_nfs
	start_machine n1
	mount_nfs n1
}

teardown_file() {
	stop_nfs n1
	stop_lab
}

# export_as OPTIONS
export_as() {
	on files exportfs -i -o "$1,fsid=0,no_subtree_check" '*:/scratch'
	on files exportfs -f
}

@test "an ext4 that has met an error is not writable" {
	modprobe loop
	truncate --size 8M "$BATS_TEST_TMPDIR/disk"
	mkfs.ext4 -q "$BATS_TEST_TMPDIR/disk"
	loop=$(losetup --find --show "$BATS_TEST_TMPDIR/disk")
	on n1 sh -ec "mknod /dev/disk b 7 ${loop#/dev/loop}
		mount --mkdir -o errors=remount-ro /dev/disk /local"
	configure n1 <<<"mount '/local' { writable = yes }"
	run -0 on n1 tidynode check --dry-run

	echo test >"/sys/fs/ext4/${loop#/dev/}/trigger_fs_error"
	run -1 on n1 tidynode check --dry-run
	assert_line --regexp '^mount /local .* expected rw, but a write gave: '
}

@test "a read-only export is not writable, and one that only denies root is" {
	configure n1 <<<"mount '/nfs3' { writable = yes }  mount '/nfs4' { writable = yes }"
	chmod 755 "$EXPORT"
	modified=$(stat --format %y "$EXPORT")
	for squash in no_root_squash root_squash; do
		export_as "rw,$squash"
		run -0 on n1 tidynode check --dry-run

		export_as "ro,$squash"
		run -1 on n1 tidynode check --dry-run
		assert_line --regexp '^mount /nfs3 .* Read-only file system'
		assert_line --regexp '^mount /nfs4 .* Read-only file system'
	done
	assert_equal "$(stat --format %y "$EXPORT")" "$modified"
}

@test "a file that is gone from the server is gone, whatever the client has cached" {
	touch "$EXPORT/marker"
	configure n1 <<<"file '/nfs3/marker' {}"
	run -0 on n1 tidynode check --dry-run

	rm "$EXPORT/marker"
	run -1 on n1 tidynode check --dry-run
}
