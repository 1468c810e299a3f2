#!/usr/bin/env bats
# bats file_tags=host,forky
# The checks on a real node. tests/unit/check_kinds.c has the hardware.

load lib/common
load lib/drains

export NODE=n1

setup_file() {
	start_cluster --nodes n1
}

@test "a command that cannot be killed is not started again" {
	on n1 sh -ec 'mkdir -p /mnt/deaf; stuck-mount --unkillable /mnt/deaf'
	configure_also "command 'smi' { run = {'/bin/sh', '-c', 'stat /mnt/deaf/x; true'}" \
		"timeout = $((2 * LAB_PATIENCE))s }"
	run -1 check
	run -1 check
	assert_output --partial 'still stuck'
	assert_equal "$(count_stuck stat)" 1
}

@test "a periodic check drains after two failures in a row, and one that warns never does" {
	configure_also "$(fuse gpu '')" "$(fuse fan 'on_failure = warn')"
	blow fan
	for step in blow mend blow; do
		"$step" gpu
		run -1 check
		assert in_service
	done
	run -1 check
	assert_drained 'tidynode: command gpu: [^;]*'
}

@test "a check runs only on its nodes and at its moments" {
	configure_also "$(fuse other "nodes = 'n[2-9]'")" "$(fuse ours "nodes = 'n[1-3]'")" \
		"$(fuse late 'when = {epilog}')"
	run -0 check --json
	assert_equal "$(jq --compact-output '[.checks[].check]' <<<"$output")" '["command ours"]'

	job=$(start_job alice n1)
	blow late
	blow ours
	end_job "$job"
	assert_drained 'tidynode: command late: [^;]*'
}

@test "checks of one kind for different and overlapping nodes each keep their own fault" {
	configure_also "file /run/sound { nodes = 'n*'  failures = 1 }" \
		"file /run/sound { nodes = '!n2'  failures = 1  matches = yes }" \
		"file /run/sound { nodes = n2 }"
	put n1 /run/sound <<<no
	run -1 check
	assert_drained 'tidynode: file /run/sound #2: [^;]*'
	configure_also "file /run/sound { when = {prolog}  matches = yes }"
	run -1 check
	assert_drained 'tidynode: file /run/sound: [^;]*'
	put n1 /run/sound <<<yes
	run -0 check
	assert in_service
}

@test "an action that failed is tried again, and not the one of its name for other nodes" {
	configure_also 'action a { after = job  nodes = n2  run = /bin/true }' \
		'action a { after = job  nodes = n1  run = /bin/false }'
	run -1 run_hook n1 epilog 9001 alice
	run -1 check
	assert_drained 'tidynode: action a after job 9001 exited with 1'
}

@test "a repair runs once, and the check is repeated; but not in report mode or a dry run" {
	local repair="repair = {/bin/sh, -c, 'echo \$TIDYNODE_FAILURE >>/tmp/repairs; rm /run/broken-gpu'}"
	blow gpu
	configure_also 'mode = report' "$(fuse gpu "failures = 1  $repair")"
	run -1 check
	assert_output --partial 'found exit 1, and its repair was not run'
	configure_also "$(fuse gpu "failures = 1  $repair")"
	run -1 check --dry-run
	refute exists n1 /tmp/repairs

	run -0 check
	assert_regex "$(last_event n1 '.problems[]')" '^command gpu: repaired after: expected exit 0'
	run -0 check
	assert_equal "$(on n1 cat /tmp/repairs)" 'expected exit 0, found exit 1'
}

@test "a repair that fails, hangs or does not help leaves the fault, and says so" {
	configure_also "$(fuse a "failures = 1  repair = {/bin/sh, -c, 'echo no unit; exit 5'}")" \
		"$(fuse b 'failures = 1  repair = {/bin/sleep, 1d}  repair_timeout = 100ms')" \
		"$(fuse c 'failures = 1  repair = /bin/true')"
	on n1 touch /run/broken-{a,b,c}
	run -1 check
	assert_drained '.* repair exited with 5: no unit; .* timed out after 100ms; .* did not help'
}

# count_open LOCK_GLOB: how many processes have that lock's file open.
count_open() {
	on n1 sh -c "find /proc/[0-9]*/fd -lname '/run/tidynode/locks/$1' 2>/dev/null | wc -l"
}

has_two_repairers() {
	(($(count_open 'repair.*') >= 2))
}

@test "hooks that fail a check together share one repair" {
	local script='echo >>/tmp/repairs; until test -e /tmp/go; do sleep 0.1; done; rm /run/broken-gpu'
	local hooks=()
	configure_also "$(fuse gpu "when = {prolog}  repair = {/bin/sh, -c, '$script'}")"
	blow gpu
	run_hook n1 prolog 9001 alice 3>&- &
	hooks+=($!)
	wait_until exists n1 /tmp/repairs
	run_hook n1 prolog 9002 bob 3>&- &
	hooks+=($!)
	wait_until has_two_repairers
	on n1 touch /tmp/go
	wait "${hooks[0]}"
	wait "${hooks[1]}"
	assert_equal "$(on n1 grep -c '' /tmp/repairs)" 1
}

@test "a check that fails in the Prolog keeps the job off the node, until a later check passes" {
	configure_also "$(fuse gpu 'when = {prolog}')"
	blow gpu
	job=$(submit alice --no-requeue --wrap 'touch /tmp/ran')
	wait_until not in_service
	wait_until job_is "$job" 'FAILED|CANCELLED|NODE_FAIL|PENDING'
	assert_drained 'tidynode: command gpu: .*'
	refute exists n1 /tmp/ran

	mend gpu
	run -0 check
	assert in_service
}

@test "the Prolog waits for room that the trash still takes up, and for no other" {
	run_job alice n1 'touch /scratch/alice/job_$SLURM_JOB_ID/file'
	wait_until is_at_rest
	configure_also "space '/scratch' { min_free = 7M  when = {prolog} }"
	on n1 bash -e <<-'EOF'
		mount -t tmpfs -o size=8M,mode=755 small /scratch
		install -d -m 700 /scratch/.tidynode-trash/{,1.1}
		head -c 6M /dev/zero | split --bytes 100K - /scratch/.tidynode-trash/1.1/
		touch /run/tidynode/marks/trash
	EOF
	run on n1 slowly hook prolog 9001 alice
	waited=$status

	on n1 fallocate --length 6M /scratch/other
	run run_hook n1 prolog 9002 alice
	on n1 umount --lazy /scratch
	assert_equal "$waited" 0
	assert_failure 1
	assert_drained 'tidynode: space /scratch: expected 7.0 MiB free, found 2.0 MiB'
}

@test "a device that a user holds outside any job is a fault" {
	device="device '/dev/ful[l]' { held_only_by_jobs = yes  failures = 1 }"
	job=$(start_job alice n1 'exec 9</dev/full')
	daemon=$(spawn carol n1 sh -c 'exec sleep infinity </dev/full')
	wait_until on n1 test "/proc/$daemon/fd/0" -ef /dev/full
	for exemption in exempt_users exempt_groups; do
		configure_also "$device" "$exemption = {carol}"
		run -0 check
	done

	stray=$(spawn bob n1 sh -c 'exec sleep infinity </dev/full')
	wait_until not check
	assert_drained ".* to hold /dev/full, found pid $stray \(.*\) of uid $(uid_of bob)"
	on n1 kill "$daemon"
	end_job "$job"
}

@test "the node passes the checks suggested for it, even for a caller that ignores SIGCHLD" {
	check --suggest | put n1 /etc/tidynode/conf.d/suggested.conf
	run -0 on n1 env --ignore-signal=CHLD tidynode check
	assert_line --regexp '^cpus +passed'
	assert_line --regexp '^memory +passed'
	assert_line --regexp '^process slurmd +passed'
}

@test "a typing error in the configuration neither drains nor resumes" {
	configure_also "$(fuse gpu)"
	run_job alice n1 true
	blow gpu
	configure_also "$(fuse gpu)" 'typo = 1'
	run -1 check
	assert_output --partial 'test.conf:3'
	assert in_service
}

@test "the JSON holds every verdict, the faults and what became of the node" {
	configure_also "$(fuse gpu)" "$(fuse fan 'on_failure = warn')" "file '/etc/passwd' {}"
	blow gpu
	blow fan
	run -1 check --json
	run jq --raw-output '.healthy, .checks[].verdict, .faults[].cause, .drain.reason' <<<"$output"
	assert_output "$(printf '%s\n' false fault warning passed check.command.gpu "$GPU_FAULT")"
}

@test "nodes means what it means to Slurm" {
	lists=('n[8-11]' 'n[08-11]' 'n[8-011]' 'n[008-10]' 'n0[8-9],n1' 'n[1,09,10-11]' 'n[0-1][0-9]'
		'n[1-10][1-10]' 'r[1-2]n[8-9]' '[8-9]' 'n[1-]' 'n,,n10,')
	for list in "${lists[@]}"; do
		echo "command '$list' { run = /bin/true  nodes = '$list'  timeout = 20s }"
		on n1 scontrol show hostnames "$list" | sed "s/$/ command $list/" >>"$BATS_TEST_TMPDIR/slurm"
	done | put n1 /etc/tidynode/conf.d/lists.conf

	for name in n n1 n8 n08 n008 n09 n10 n010 n11 n011 n12 n110 r2n9 r2n09 9; do
		run -0 on n1 env SLURMD_NODENAME="$name" tidynode check --dry-run
		assert_equal "$(grep -o '^command [^ ]*' <<<"$output")" \
			"$(sed -n "s/^$name //p" "$BATS_TEST_TMPDIR/slurm" | uniq)"
	done
}

@test "nodes needs no libslurm" {
	configure_also "action 'other' { before = job  run = /bin/false  nodes = 'gpu[1-9]' }" \
		"action 'ours' { before = job  run = /bin/true  nodes = 'n[1-9]' }" \
		"$(fuse gpu "nodes = 'n[1-9]'  when = {prolog}")"

	run -0 on n1 unshare --mount sh -ec \
		'mount --bind /dev/null "$(realpath /usr/lib/*/libslurm.so)"; hook prolog 9001 alice SLURMD_NODENAME=n1'
	assert_equal "$(hook_event n1 prolog 9001 '[.actions, .problems]')" '[["ours"],[]]'
}

@test "a check that Slurm did not start ends although slurm.conf is on a dead mount" {
	on n1 sh -ec 'mkdir -p /mnt/slurm; touch /mnt/slurm/slurm.conf'
	on n1 env SLURM_CONF=/mnt/slurm/slurm.conf tidynode check
	on n1 stuck-mount /mnt/slurm
	configure_also 'deadline = 3s' "file '/etc/passwd' { timeout = 2s }"

	run on n1 timeout --signal KILL $((20 * LAB_PATIENCE)) env --unset SLURM_CONF tidynode check
	assert_line --regexp '^file /etc/passwd +passed'
}

@test "a Prolog ends although the plugin is on a dead mount" {
	on n1 sh -ec 'mkdir -p /mnt/plugins /tmp/slurm; stuck-mount /mnt/plugins
		cp "${SLURM_CONF:-/etc/slurm/slurm.conf}" /tmp/slurm
		echo required /mnt/plugins/spank_tidynode.so >/tmp/slurm/plugstack.conf'
	configure_also "deadline = $((5 * LAB_PATIENCE))s" 'private { ipc = no }'

	run -0 on n1 timeout --signal KILL $((20 * LAB_PATIENCE)) \
		hook prolog 9001 alice SLURMD_NODENAME=n1 SLURM_CONF=/tmp/slurm/slurm.conf
	run_hook n1 epilog 9001 alice
}

# verdict SECTION: what one check says, with nothing recorded.
verdict() {
	configure_also "$1"
	check --dry-run | sed -En '2s/.*  (passed|warning) +//; 2s/ \(failure.*//; 2p'
}

@test "mount goes by the mount that a path leads to, and leaves nothing in it" {
	on n1 bash -e <<-'EOF'
		mount --mkdir -t ramfs lower '/mnt/my data'
		mount -t tmpfs -o ro upper '/mnt/my data'
		mount --mkdir -t tmpfs -o size=4k,nr_inodes=1 full /mnt/full
		mount --mkdir -t tmpfs hidden /mnt/above/hidden
		mount -t tmpfs above /mnt/above
		mkdir /mnt/above/{hidden,plain}
	EOF
	assert_equal "$(verdict "mount '/mnt/my data' { type = ramfs  writable = yes }")" \
		'expected type ramfs, found tmpfs, expected rw, found ro'
	assert_equal "$(verdict "mount '/mnt/full' { writable = yes }")" 'tmpfs, rw'
	assert_equal "$(verdict "mount '/mnt/above' { writable = yes }")" 'tmpfs, rw'
	assert_equal "$(on n1 ls -A /mnt/above | xargs)" 'hidden plain'
	assert_equal "$(verdict "mount '/mnt/above/plain' {}")" 'expected a mount, found none'
	run verdict "mount '/mnt/above/hidden' {}"
	on n1 umount '/mnt/my data' '/mnt/my data' /mnt/above
	assert_output 'expected a mount, found it hidden by a mount above it'
}

@test "a stopped daemon fails its check" {
	on n1 cp /bin/sleep /run/broken-daemon
	pid=$(spawn alice n1 /run/broken-daemon infinity)
	wait_until on n1 pkill -STOP --exact broken-daemon
	wait_until on n1 pgrep --exact broken-daemon --runstates T
	assert_equal "$(verdict "process broken-daemon {}")" \
		"expected a running process, found pid $pid stopped"
}

has_held() {
	(($(grep -c held "$LAB/shared/spawned-n1-bob.log") == $1))
}

@test "a device is found held by a thread, by a mapping and under another name, but not in a job" {
	on n1 sh -ec 'echo >/run/broken-device; mkdir -p /mnt/root/dev; mount -t tmpfs dev /mnt/root/dev
		mknod /mnt/root/dev/other c 1 7'
	device="device '/{run/broken-device,dev/full}' { held_only_by_jobs = yes }"
	job=$(start_job alice n1 'hold headless /run/broken-device >/dev/null &')
	wait_until on n1 pgrep --uid alice --runstates Z hold
	assert_equal "$(verdict "$device")" '2 present'

	count=0
	for how in {headless,unshared,mapped}' /run/broken-device' 'headless /mnt/root/dev/other'; do
		pid=$(spawn bob n1 sh -c "exec hold $how")
		wait_until has_held $((++count))
		[[ $how != headless* ]] || wait_until on n1 pgrep --session "$pid" --runstates Z
		assert_regex "$(verdict "$device")" "^expected only jobs to hold .*, found pid $pid "
		on n1 kill -KILL "$pid"
		wait_until not is_alive n1 "$pid"
	done
	end_job "$job"
}

@test "no check reads what waits for the memory of a stuck process" {
	pid=$(hang alice stat)
	on n1 kill -KILL "$pid"
	wait_until on n1 pgrep --session "$pid" --runstates D
	configure_also "device '/dev/full' { held_only_by_jobs = yes }" 'process stat {}'

	run -0 on n1 strace -f -y -o /shared/check.trace -e trace=openat tidynode check --dry-run
	assert grep -q "/proc/$pid/fd>" "$LAB/shared/check.trace"
	refute grep -E "/proc/$pid/(cmdline|environ|maps)" "$LAB/shared/check.trace"
}

@test "a command that failed in a hook is tried again with that hook's variables" {
	configure_also "command gpu { run = {/bin/sh, -c, '! test -e /run/broken-gpu\$SLURM_JOB_GPUS'}" \
		"when = {epilog, periodic}  timeout = $((10 * LAB_PATIENCE))s }"
	blow gpu3
	run -1 run_hook n1 epilog 9001 alice SLURM_JOB_GPUS=3
	run run_hook n1 epilog 9002 alice SLURM_JOB_GPUS=0
	blow gpu1
	run -1 run_hook n1 epilog 9003 alice SLURM_JOB_GPUS=1
	mend gpu1
	run -1 check
	assert_drained "$GPU_FAULT"

	mend gpu3
	run -0 check
	assert in_service
}
