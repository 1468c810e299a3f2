#!/usr/bin/env bats
# bats file_tags=host,debian13,forky
# A hook that cannot do its work drains the node and says why. Here, Slurm's name for the node is
# not its host name.

load lib/common
load lib/drains

export NODE=gpu7

setup_file() {
	start_cluster --nodes gpu7=n1.example.org
}

failing_action() {
	echo "action 'reset' { after = job  run = {'/usr/bin/test', '!', '-e', '/run/broken-reset'} }"
}

# Its Epilog cannot call the controller, but slurmd can.
run_job_without_slurm_conf() {
	local job
	job=$(start_job alice "$NODE")
	on "$NODE" mount --bind /dev/null /etc/slurm/slurm.conf
	end_job "$job"
	on "$NODE" umount /etc/slurm/slurm.conf
}

# This comes first. Once the node has had a reason, Slurm 24.11 keeps that in place of its own.
@test "the drain that Slurm makes for a hook that could not speak gets the real reason, and lifts" {
	configure_also "$(failing_action)"
	blow reset
	run_job_without_slurm_conf
	assert_drained 'Epilog error'

	run -1 check
	assert_drained 'tidynode: [^;]*reset[^;]*'
	mend reset
	run -0 check
	assert in_service

	blow reset
	run_job_without_slurm_conf
	refute in_service
	mend reset
	run -0 check
	assert in_service
}

@test "a process that outlives SIGKILL is named with its job, its state and the time waited" {
	job=$(start_job alice "$NODE")
	pid=$(hang alice stat)

	end_job "$job"
	assert_drained "tidynode: job $job left pid $pid \(stat\) in state D for [0-9]+s"
}

@test "a zombie alone drains nothing" {
	parent=$(spawn root "$NODE" sh -c 'setpriv --reuid alice true & exec sleep infinity')
	wait_until on "$NODE" pgrep --parent "$parent" --runstates Z

	run_job alice "$NODE" true

	assert on "$NODE" pgrep --parent "$parent" --runstates Z
	assert in_service
	on "$NODE" kill "$parent"
}

@test "scratch that cannot be removed is named with its error, and removed once it can be" {
	job=$(start_job alice "$NODE" 'touch /scratch/alice/job_$SLURM_JOB_ID/core')
	on "$NODE" chattr +i "/scratch/alice/job_$job/core"

	end_job "$job"
	wait_until not in_service
	assert_drained "tidynode: job $job: .*/scratch/.*/core: Operation not permitted"

	on "$NODE" find /scratch -name core -exec chattr -i {} +
	wait_until check
	assert in_service
	assert_equal "$(on "$NODE" find /scratch -name core)" ''
}

@test "an administrator's reason is kept, and ten more failures do not repeat ours" {
	configure_also "$(failing_action)"
	blow reset
	drain_by_hand 'bad DIMM'

	for job in {9001..9011}; do
		run -1 run_hook "$NODE" epilog "$job" alice
	done

	assert_drained 'bad DIMM; tidynode: [^;]*reset[^;]*'
	run on "$NODE" tidynode history --job 9001
	assert_line --regexp ' epilog +ran +action reset$'
	assert_line --regexp ' epilog +drained +tidynode: action reset '
}

@test "a check that a timer starts drains the node under the name that a hook remembered" {
	configure_also "$(fuse gpu)"
	blow gpu
	run -1 check
	assert_output --partial 'node_name'
	assert in_service

	mend gpu
	run_job alice "$NODE" true
	blow gpu
	run -1 check
	assert_drained 'tidynode: command gpu: .*'
}

@test "a name that was remembered on another host, as on a cloned disk, is not used" {
	run_hook "$NODE" prolog 9001 alice
	configure_also "$(fuse gpu)"
	blow gpu
	run -1 on "$NODE" unshare --uts sh -c 'hostname clone; tidynode check'
	assert_output --partial 'cannot drain clone'
	assert in_service
}

@test "a missing slurm.conf is named at once, where libslurm would wait a minute" {
	configure_also "$(fuse gpu 'when = {epilog}')"
	blow gpu
	run -1 run_hook "$NODE" epilog 9001 alice SLURM_CONF=/no/slurm.conf
	assert_output --partial 'cannot read /no/slurm.conf: No such file or directory'
}

@test "node_name serves where no hook has run" {
	configure_also "$(fuse gpu)" "node_name = '$NODE'"
	blow gpu
	run -1 check
	assert_drained 'tidynode: command gpu: .*'
}

@test "with the controller silent the hook exits 1 in time, and the next check delivers the reason" {
	configure_also "$(failing_action)" 'drain { timeout = 300ms }' "deadline = $((8 * LAB_PATIENCE))s"
	blow reset
	slurm_daemon freeze ctl

	run -1 on "$NODE" timeout $((8 * LAB_PATIENCE)) hook epilog 9001 alice SLURMD_NODENAME="$NODE"
	assert_output --partial 'the controller did not answer'

	slurm_daemon thaw ctl
	assert in_service
	configure_also "$(failing_action)"
	run -1 check
	assert_drained 'tidynode: [^;]*reset[^;]*'
}

@test "a command name with quotes, newlines and escape codes is one plain line in reason and log" {
	name=$'a"b\n\e[2Jc\''
	on "$NODE" install /usr/bin/stat "/var/cache/$name"
	pid=$(hang alice "/var/cache/$name")

	run -1 run_hook "$NODE" epilog 9001 alice

	escaped='(a\x22b\n\x1b[2Jc\x27)'
	run node_reason "$NODE"
	assert_output --partial "tidynode: job 9001 left pid $pid $escaped in state D"
	wait_until grep -qF "pid $pid $escaped" "$LAB/$NODE/var/log/syslog"
	refute grep -qP '\x1b' "$LAB/$NODE/var/log/syslog"
}

@test "a full /var does not keep the node from being drained and resumed" {
	configure_also "$(fuse gpu)" "node_name = '$NODE'"
	on "$NODE" mount -t tmpfs -o X-mount.mkdir,mode=700,nr_inodes=1 full /var/lib/tidynode
	blow gpu
	run -1 check
	reason=$(node_reason "$NODE")
	mend gpu
	run check
	on "$NODE" umount /var/lib/tidynode

	assert_regex "$reason" '^tidynode: command gpu: '
	assert in_service
}
