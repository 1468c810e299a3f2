#!/usr/bin/env bats
# bats file_tags=host,forky
# A sound node comes back, whatever has become of tidynode's own records.

load lib/common
load lib/drains

export NODE=n1

setup_file() {
	start_cluster --nodes n1 --plugstack 'required /usr/local/lib/slurm/spank_tidynode.so'
}

lose_records() {
	wait_until is_at_rest
	on n1 rm -rf /var/lib/tidynode /run/tidynode/{jobs,marks,locks,streaks}
}

# drain_and_replace [LINE]...: the node is drained by tidynode, and then has a new disk.
drain_and_replace() {
	configure_also "$(fuse gpu)"
	blow gpu
	run -1 check
	lose_records
	mend gpu
	configure_also "$@"
}

@test "a node that was drained for a full /var/lib stays out until there is room, and no longer" {
	on n1 sh -ec 'mkdir -p /var/lib/tidynode; mount -t tmpfs -o size=64k,mode=700 x /var/lib/tidynode
		cat /dev/zero >/var/lib/tidynode/.full || true'
	run -1 run_hook n1 prolog 9001 alice
	run_hook n1 epilog 9001 alice
	run check
	full="$status $(node_reason n1)"

	on n1 rm /var/lib/tidynode/.full
	run check
	on n1 umount --lazy /var/lib/tidynode
	assert_regex "$full" '^1 tidynode: job 9001 could not be set up: .*No space left'
	assert_success
	assert in_service
}

@test "a drain that a replaced node bears is pointed out, and stays" {
	drain_and_replace
	run -0 check
	assert_output --partial 'old drain of ours'
	run on n1 tidynode status
	assert_output --partial 'adopt = yes'
	assert_drained "$GPU_FAULT"

	resume_node n1
	run -0 check
	run on n1 tidynode status
	refute_output --partial 'adopt = yes'
}

@test "with adopt it is lifted, but only when every check passes, also those of the hooks" {
	drain_and_replace 'drain { adopt = yes }' "$(fuse disk 'when = {prolog}')"
	blow disk
	run -0 check
	assert_drained "$GPU_FAULT"

	mend disk
	run -0 check
	assert in_service
}

@test "a reason that an administrator has added to is not adopted" {
	drain_and_replace 'drain { adopt = yes }'
	drain_by_hand "$GPU_FAULT; ticket 5"
	run -0 check
	assert_drained "$GPU_FAULT; ticket 5"
}

trash_is_empty() {
	[[ -z $(on n1 ls /scratch/.tidynode-trash) ]]
}

@test "a damaged record of a trash is shown and repaired" {
	on n1 sh -ec 'mkdir -p -m 700 /scratch/.tidynode-trash /var/lib/tidynode/trashes
		mkdir /scratch/.tidynode-trash/7.1; : >/var/lib/tidynode/trashes/0123'
	run on n1 tidynode status
	assert_output --partial 'record of a trash is damaged'

	run -0 check
	wait_until trash_is_empty
	run on n1 tidynode status
	refute_output --partial damaged
}

@test "a damaged owed cleanup is shown, rebuilt and done" {
	run_hook n1 prolog 9001 bob
	as bob n1 touch /scratch/bob/job_9001/file /tmp/bobs
	on n1 sh -c 'rm /run/tidynode/jobs/9001.*; truncate -s 0 /var/lib/tidynode/owed/job.9001.*'
	run on n1 tidynode status
	assert_output --regexp 'job\.9001\.[0-9]+ of an owed cleanup is damaged'

	run check
	refute exists n1 /scratch/bob/job_9001
	refute exists n1 /tmp/bobs
	run -0 check
}

@test "a fault that is damaged, or that nothing is left to try again, ends" {
	on n1 sh -ec 'mkdir -p /var/lib/tidynode/faults; cd /var/lib/tidynode/faults
		touch job.77.process user.2001.process setup check.mount._home-0123'
	run -1 check
	assert_output --partial 'the owner of job 77 is not on record'
	assert in_service
	assert_equal "$(on n1 ls /var/lib/tidynode/faults)" ''
}

@test "an action's fault whose owed try is lost waits for an administrator" {
	configure_also "action 'reset' { run = {'/usr/bin/false'}  after = job }"
	run -1 run_hook n1 epilog 9001 alice
	on n1 sh -c 'truncate -s 0 /var/lib/tidynode/owed/action.*'
	run check
	run check
	assert_drained 'tidynode: recovered, but it is to be resumed by hand; was: action reset .*'
}

@test "a job that was recorded by a clock that was ahead is cleaned up after" {
	run_hook n1 prolog 9001 alice
	as alice n1 touch /tmp/left
	on n1 bash -e <<-'EOF'
		then=$(ls /run/tidynode/jobs | cut -d. -f2) ahead=$((then + 31536000000000))
		for file in /run/tidynode/jobs/9001.* /var/lib/tidynode/owed/job.9001.*; do
			sed "s/$then/$ahead/" "$file" >"${file/$then/$ahead}"
			rm "$file"
		done
	EOF
	run -0 check
	refute exists n1 /tmp/left
}

@test "scratch that a clock that was ahead has kept goes after the time that was asked for" {
	configure_also 'scratch { max_keep = 1h }'
	run_hook n1 prolog 9001 alice SPANK_TIDYNODE_KEEP_SCRATCH_MS=1
	run_hook n1 epilog 9001 alice
	on n1 sed -i 's/^keep_until_s .*/keep_until_s 9000000000/' \
		"/var/lib/tidynode/owed/$(on n1 ls /var/lib/tidynode/owed)"
	wait_until -t 20 eval 'check; ! exists n1 /scratch/alice/job_9001'
}

@test "the private folders of a job that a diskless reboot cut off go, and a user's lookalike stays" {
	configure_also 'private { ipc = no }'
	run_hook n1 prolog 9001 alice
	on n1 sh -ec 'cd /var/tmp/.tidynode-job-9001.*; touch contents/file'
	as bob n1 mkdir /tmp/.tidynode-job-9002.1
	lose_records
	live=$(start_job carol n1 'touch /var/tmp/file')

	run -0 check
	run on n1 find /tmp /var/tmp /dev/shm -maxdepth 1 -name '.tidynode-job-*'
	refute_output --partial job-9001.
	assert_line --partial /tmp/.tidynode-job-9002.1
	assert_line --partial "/var/tmp/.tidynode-job-$live."
	on n1 rmdir /tmp/.tidynode-job-9002.1
}

@test "a hook that is killed while it writes the metrics leaves no second .prom file" {
	configure_also "metrics { file = '/run/broken-metrics/tidynode.prom' }"
	on n1 mkdir /run/broken-metrics
	on n1 touch /run/broken-metrics/.99999.tidynode.prom /run/broken-metrics/.99999.other.prom
	run on n1 strace --follow-forks --output=/dev/null --trace-path=/run/broken-metrics \
		--inject=renameat,renameat2:signal=KILL tidynode check
	run on n1 ls -A /run/broken-metrics
	assert_line --regexp 'tidynode\.prom\.tmp$'
	refute_line --regexp '^\..*tidynode\.prom$'

	run -0 check
	assert_equal "$(on n1 ls -A /run/broken-metrics | xargs)" '.99999.other.prom tidynode.prom'
}
