#!/usr/bin/env bats
# bats file_tags=vm
# A node whose NFS server has stopped, with real processes in state D.

load lib/common
load lib/cleanup
load lib/nfs

setup_file() {
	start_nfs
	start_cluster --nodes n1
	mount_nfs n1
}

teardown_file() {
	stop_nfs n1
	stop_lab
}

teardown() {
	show_logs
	start_nfs_server
	leave_node_idle
}

restart_server_and_wait() {
	start_nfs_server
	on n1 stat --file-system /nfs3 /nfs4 >/dev/null
}

@test "mount checks drain the node in time, and it returns with the server" {
	limits="failures = 1  timeout = ${LAB_PATIENCE}s"
	configure_also "mount '/nfs3' { type = nfs  $limits }" "mount '/nfs4' { type = nfs4  $limits }"
	on n1 tidynode check
	stop_nfs_server

	run -1 on n1 timeout $((20 * LAB_PATIENCE)) tidynode check

	assert node_is n1 drained
	assert_regex "$(node_reason n1)" '^tidynode: .*/nfs3.*expected an answer within'
	assert_regex "$(node_reason n1)" /nfs4
	assert background_work_is_done
	restart_server_and_wait
	on n1 tidynode check
	wait_until node_is n1 idle
}

@test "a swept folder costs the Epilog its deadline and no more, and its sweep is owed" {
	configure_also "deadline = $((5 * LAB_PATIENCE))s" "drain { timeout = ${LAB_PATIENCE}s }" \
		"sweep '/nfs3/tmp' {}" "sweep '/nfs4/spool' {}"
	run -1 on n1 tidynode doctor
	assert_line --partial "sweep '/nfs4/spool' { enabled = no }"
	refute_line --partial "sweep '/tmp'"
	install -d -m 1777 "$EXPORT"/{tmp,spool}
	as bob n1 touch /nfs3/tmp/bob /nfs4/spool/bob
	job=$(start_job alice n1 'touch /tmp/alice /nfs3/tmp/alice /nfs4/spool/alice')
	stop_nfs_server

	end_job "$job"

	assert_equal "$(hook_event n1 epilog "$job" "[.exit, .duration_ms < 6000 * $LAB_PATIENCE]")" \
		'[0,true]'
	assert_scope "$job" user owed deadline
	refute exists n1 /tmp/alice
	assert node_is n1 idle
	restart_server_and_wait
	on n1 tidynode check
	assert_equal "$(cd "$EXPORT" && echo {tmp,spool}/*)" 'tmp/bob spool/bob'
}

# A process that exits with unwritten data waits for the server, and no signal ends that wait.
@test "a process that SIGKILL cannot end drains the node by name, until the server is back" {
	configure_also "processes { kill_wait = ${LAB_PATIENCE}s }"
	job=$(start_job alice n1)
	writer=$(spawn alice n1 bash -c 'exec >/nfs3/data; echo data; kill -STOP $$')
	wait_until on n1 pgrep --session "$writer" --runstates T
	stop_nfs_server

	end_job "$job"

	assert is_blocked n1 --session "$writer"
	assert node_is n1 drained
	assert_regex "$(node_reason n1)" "^tidynode: job $job left pid $writer \(bash\) in state D for"
	run -1 on n1 tidynode check
	assert node_is n1 drained
	restart_server_and_wait
	wait_until not is_alive n1 "$writer"
	on n1 tidynode check
	wait_until node_is n1 idle
}
