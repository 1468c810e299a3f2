#!/usr/bin/env bats
# bats file_tags=vm
# File systems that no longer do what the mount table and the client's cache say, and what job
# folders need of a file system.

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

# mount_disk FOLDER SIZE OPTIONS MKFS_COMMAND...: a new disk of n1's. Sets $loop.
mount_disk() {
	modprobe --all loop xfs quota_v2
	truncate --size "$2" "$BATS_TEST_TMPDIR/${1#/}"
	"${@:4}" -q "$BATS_TEST_TMPDIR/${1#/}"
	loop=$(losetup --find --show "$BATS_TEST_TMPDIR/${1#/}")
	on n1 sh -ec "mknod $loop b 7 ${loop#/dev/loop}; mount --mkdir -o $3 $loop $1"
}

# assert_quotas_hold FOLDER: two jobs of one user have limited folders on that disk.
assert_quotas_hold() {
	configure n1 <<-EOF
		mode = enforce
		scopes = {job}
		scratch { path = '$1/%u/%j'  size = 1M }
		private { directories = /var/tmp  ipc = no }
		private '/var/tmp' { location = '$1'  size = 2M }
	EOF
	put n1 /etc/slurm/slurm.conf <<<'SlurmctldHost=ctl'
	put n1 /etc/slurm/plugstack.conf <<<'required /usr/local/lib/slurm/spank_tidynode.so'
	on n1 bash -exs "$1" <<-'EOF'
		write() { (cd "$1" && setpriv --reuid alice sh -c "mkdir -p sub; head -c $2 /dev/zero >sub/file"); }
		limit_of() { df --output=size -B1M "$1" | tail -n 1 | xargs; }
		hook prolog 1 alice
		hook prolog 2 alice
		private=("$1"/.tidynode-job-1.*/*)

		write "$1/alice/1" 1500K && exit 1
		write "$1/alice/2" 900K
		write "$private" 1500K
		write "$private" 3M && exit 1

		# The project of the full folder shows its limit through any other folder.
		mkdir "$1/probe"
		chattr +P -p "$(lsattr -dp "$1/alice/1" | awk '{ print $1 }')" "$1/probe"
		test "$(limit_of "$1/probe")" = 1
		hook epilog 1 alice
		test "$(limit_of "$1/probe")" -gt 2
		test ! -e "$1/alice/1" -a ! -e "$private"
		test "$(limit_of "$1/alice/2")" = 1
		hook epilog 2 alice
	EOF
}

@test "on XFS a job stops at its quota, the user's other job goes on, and the quota goes with the job" {
	mount_disk /xfs 300M prjquota mkfs.xfs
	assert_quotas_hold /xfs
}

@test "and on ext4" {
	mount_disk /ext4 16M prjquota mkfs.ext4 -I 256 -O quota,project
	assert_quotas_hold /ext4
}

@test "a limit that a disk would only count, and a user's folder that nodes share, are refused" {
	mount_disk /counts 16M rw mkfs.ext4 -I 256 -O quota,project
	install -d -o "$(uid_of alice)" "$EXPORT/alice"
	for case in "scratch { path = '/counts/%j'  size = 1M }:mounted with prjquota" \
		"scratch 'own' { path = '/nfs3/%u'  per = user }:other nodes may share it"; do
		configure n1 <<<"mode = enforce  drain { timeout = 1ms }  ${case%:*}"
		run on n1 tidynode doctor
		assert_output --partial "${case#*:}"
		run -1 run_hook n1 prolog 3 alice
		assert_output --partial "${case#*:}"
		assert_equal "$(on n1 find /var/lib/tidynode -path '*/folders/*')" ''
		on n1 rm -r /var/lib/tidynode /run/tidynode
	done
}

@test "an ext4 that has met an error is not writable" {
	mount_disk /local 8M errors=remount-ro mkfs.ext4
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
