#!/usr/bin/env bats
# bats file_tags=host,debian13,forky
# The plugin's options and variables, and what it does when a job cannot be set up.

load lib/common
load lib/plugin
load lib/walk

# Slurm 22.05 skips a Prolog only if a job comes back within the second; this one does so to order.
setup_file() {
	start_lab
	install /dev/stdin "$LAB/shared/prolog" <<-'EOF'
		#!/bin/sh
		[ -e /shared/skip-prolog ] || exec /usr/local/sbin/tidynode-prolog
	EOF
	start_plugin_cluster 'n1 n2' --no-hooks --conf RequeueExit=3,80-89 \
		--conf Prolog=/shared/prolog --conf Epilog=/usr/local/sbin/tidynode-epilog
}

setup() {
	rm -f "$LAB/shared/skip-prolog"
	set_plugstack "required $PLUGIN"
	configure_nodes
}

teardown() {
	leave_nodes_idle
}

set_plugstack() {
	echo "$1" >"$LAB/shared/slurm/plugstack.conf"
}

IS_PRIVATE='findmnt --noheadings --output FSROOT /tmp | grep -q tidynode-job'

# assert_jobs_fail MESSAGE [OPTION]...: as a batch job and as srun's, before the command runs.
assert_jobs_fail() {
	local job
	job=$(submit alice --nodelist n1 "${@:2}" --wrap 'echo it ran')
	wait_for_job "$job"
	assert job_is "$job" FAILED
	run job_output alice "$job"
	assert_line "tidynode: the job cannot run on n1: $1"
	refute_line 'it ran'

	run alone "${@:2}" echo it ran
	assert_failure
	assert_line "tidynode: the job cannot run on n1: $1"
	refute_line 'it ran'
}

@test "the plugin exports only SPANK's symbols, needs only libc, and has no way to exit or start a thread" {
	run on n1 nm --dynamic --defined-only --format just-symbols "$PLUGIN"
	assert_line slurm_spank_task_init
	assert_equal "$(grep -vE '^(slurm_spank_|(spank_)?plugin_)' <<<"$output")" ''

	run on n1 nm --dynamic --undefined-only --format just-symbols "$PLUGIN"
	refute_line --regexp '^(_?_?exit|abort|pthread_create|sigaction|signal|umask|cfg_.*)(@|$)'
	assert_equal "$(on n1 objdump -p "$PLUGIN" | awk '$1 == "NEEDED" { print $2 }')" libc.so.6
}

@test "srun, sbatch and salloc show the options, and refuse a bad value" {
	for command in srun sbatch salloc; do
		run as alice ctl "$command" --help
		for option in checkpoint-{signal=SIG,timeout=DURATION,lock-dir=DIR} keep-scratch no-private-tmp; do
			assert_output --partial "--$option"
		done
		while IFS='|' read -r option message; do
			run as alice ctl "$command" "$option" /shared/prolog </dev/null
			assert_failure
			assert_output --partial "${option%=*}: $message"
		done <<-'EOF'
			--checkpoint-signal=USR9|'USR9' is not a signal
			--checkpoint-signal=KILL|'KILL' cannot be caught
			--checkpoint-signal=CHLD|'CHLD' cannot stand for an eviction
			--checkpoint-timeout=soon|'soon' is not a duration
			--checkpoint-timeout=0|'0' leaves no time to save
			--checkpoint-lock-dir=|'' names no folder
			--keep-scratch=-1h|'-1h' is not a duration
		EOF
	done
	assert queue_is_empty
}

@test "every step has TMPDIR and its own node's scratch in the variables" {
	configure_nodes 'scratch { variables = {SCRATCH, LOCAL} }'
	show='echo $TMPDIR $SCRATCH $LOCAL'

	job=$(run_job alice n1,n2 "$show; srun --export=NONE -N1 -w n2 /bin/sh -c '$show'" \
		--nodes 2 --export TMPDIR=/run/user/2001)

	run job_output alice "$job"
	assert_output - <<-EOF
		/tmp /scratch/alice/job_$job.n1 /scratch/alice/job_$job.n1
		/tmp /scratch/alice/job_$job.n2 /scratch/alice/job_$job.n2
	EOF
}

@test "TMPDIR is scratch if the site says so or /tmp is shared, and a script may choose another" {
	for line in 'scratch { variables = {TMPDIR} }' "private { directories = {'/dev/shm'} }"; do
		configure_nodes "$line"
		run alone printenv TMPDIR
		assert_output --regexp '^/scratch/alice/job_[0-9]+\.n1$'
	done

	job=$(run_job alice n1 'TMPDIR=/dev/shm srun printenv TMPDIR')
	assert_equal "$(job_output alice "$job")" /dev/shm
}

@test "in report mode nothing is private and no variable is set" {
	configure_nodes 'mode = report'

	run alone sh -c "$IS_PRIVATE || echo shared \$TMPDIR \${SCRATCH-none}"

	assert_output 'shared /tmp none'
}

@test "with an invalid configuration a job is set up by the last valid one" {
	alone true
	configure_nodes 'privat {}'

	assert alone sh -c "$IS_PRIVATE"

	wait_until queue_is_empty
	configure_nodes
	on n1 tidynode check
	assert_equal "$(holder '*' /tmp)" ''
}

@test "--keep-scratch keeps scratch, asked for by the job or by one of its steps" {
	configure_nodes 'scratch { max_keep = 1h }'

	by_job=$(run_job alice n1,n2 'touch "$SCRATCH/core"; srun true' --nodes 2 --keep-scratch)
	by_step=$(run_job alice n1 'srun --keep-scratch=30m touch "$SCRATCH/core"')
	by_none=$(run_job alice n1 'touch "$SCRATCH/core"')
	on n1 tidynode check

	assert exists n1 "/scratch/alice/job_$by_job.n1/core"
	assert exists n2 "/scratch/alice/job_$by_job.n2"
	assert exists n1 "/scratch/alice/job_$by_step.n1/core"
	refute exists n1 "/scratch/alice/job_$by_none.n1"
	assert_equal "$(job_output alice "$by_job")" ''
	assert_equal "$(holder "$by_job" /tmp)" ''
}

@test "kept scratch outlasts its owner's cleanup, and a requeued job finds it again" {
	configure_nodes "scratch { path = '/var/tmp/job_%j'  max_keep = 1h }"
	job=$(queue_job alice n1 'echo run >>"$SCRATCH/runs"; ((SLURM_RESTART_COUNT)) || exit 85' --keep-scratch)

	rerun_soon "$job"
	wait_for_start "$job"
	end_job "$job"

	assert_equal "$(hook_event n1 epilog "$job" .scopes.user.result)" 'done'
	assert_equal "$(on n1 cat "/var/tmp/job_$job/runs")" $'run\nrun'
}

@test "kept scratch goes after max_keep, whatever the user asks for" {
	configure_nodes 'scratch { max_keep = 1s }'
	is_removed() { on n1 tidynode check >/dev/null && ! exists n1 "/scratch/alice/job_$1.n1"; }

	job=$(run_job alice n1 '' --keep-scratch=7d)
	forged=$(as alice ctl env SLURM_SPANK_TIDYNODE_KEEP_SCRATCH_MS=999999999 \
		srun --nodelist n1 printenv SLURM_JOB_ID)

	assert_regex "$(job_output alice "$job")" 'is kept for 1s, the most that is allowed'
	wait_until is_removed "$job"
	wait_until is_removed "$forged"
}

@test "--keep-scratch says so where nothing is kept" {
	job=$(run_job alice n1 '' --keep-scratch)

	assert_regex "$(job_output alice "$job")" 'this node keeps no scratch'
	refute exists n1 "/scratch/alice/job_$job.n1"
}

@test "--no-private-tmp gives a job and its steps the node's folders and IPC, where that is allowed" {
	configure_nodes 'private { allow_opt_out = yes }'
	look="$IS_PRIVATE || readlink /proc/self/ns/ipc"
	nodes=$(on n1 readlink /proc/self/ns/ipc)

	job=$(start_job alice n1 "$look; srun sh -c '$look'" --no-private-tmp)

	assert_equal "$(job_output alice "$job")" "$nodes"$'\n'"$nodes"
	assert_equal "$(holder "$job" /tmp)" ''
	assert_equal "$(step "$(allocate alice n1)" --no-private-tmp sh -c "$look")" "$nodes"
	assert alone sh -c "$IS_PRIVATE"
}

@test "--no-private-tmp fails the job where it is not allowed" {
	assert_jobs_fail '--no-private-tmp is not allowed here' --no-private-tmp
}

@test "a private folder that cannot be made drains the node, and leaves nothing" {
	configure_nodes "private { directories = {'/tmp', '/local'} }"
	run -1 run_hook n1 prolog 9001 alice
	run_hook n1 epilog 9001 alice
	assert_regex "$(node_reason n1)" "cannot make the job's private /local: No such file or directory"

	on n1 install -d -m 777 /local
	run -1 on n1 tidynode check
	assert_regex "$(node_reason n1)" "private /local: others than root could replace it"

	on n1 chmod 1777 /local
	on n1 tidynode check
	assert_equal "$(holder '*' /tmp)$(holder '*' /local)" ''
	on n1 rmdir /local
}

@test "a step does not run if its holder was replaced, its namespace is gone or its record is torn" {
	job=$(allocate alice n1)
	step "$job" true
	assert_step_fails() {
		run step "$job" echo it ran
		assert_failure
		assert_output --partial "$1"
		refute_line 'it ran'
	}

	holder=$(holder "$job" /tmp)
	on n1 mv "$holder" /tmp/aside
	as alice n1 sh -ec "mkdir -m 700 $holder; mkdir $holder/contents"
	assert_step_fails "cannot mount the job's private /tmp: Operation not permitted"
	on n1 sh -ec "rm -r $holder; mv /tmp/aside $holder"

	on n1 umount "$(holder "$job" /run/tidynode/ipc)"
	assert_step_fails "cannot join the job's IPC namespace"

	on n1 sh -c "sed -i '\$d' /run/tidynode/jobs/$job.*"
	assert_step_fails 'cannot read the record of the job'

	cancel_job "$job"
	assert_equal "$(holder "$job" /tmp)$(holder "$job" /run/tidynode/ipc)" ''
}

@test "a job from before the plugin keeps its one /tmp, and so does one from before the hooks" {
	set_plugstack "# required $PLUGIN"
	before_plugin=$(start_job alice n1 'echo old >/tmp/$SLURM_JOB_ID')
	touch "$LAB/shared/skip-prolog"
	before_hooks=$(start_job alice n1 'echo old >/tmp/$SLURM_JOB_ID')
	rm "$LAB/shared/skip-prolog"

	echo "required $PLUGIN" >"$LAB/shared/slurm/tidynode.spank"
	set_plugstack 'include *.spank'

	for job in "$before_plugin" "$before_hooks"; do
		assert_equal "$(step "$job" cat "/tmp/$job")" old
	done
	assert alone sh -c "$IS_PRIVATE"
}

@test "a job that fails and is not requeued leaves no note" {
	job=$(submit alice --nodelist n1 --wrap 'exit 8')

	wait_for_job "$job"

	refute exists n1 "/run/tidynode/requeued/$job"
}

@test "a requeued job whose Prolog is skipped is set up all the same, on each node" {
	before=$(traces n2)
	script="srun sh -c 'touch \$SCRATCH/x && $IS_PRIVATE'; $IS_PRIVATE"
	by_hand=$(start_job alice n1,n2 "$script" --nodes 2)
	by_exit=$(queue_job alice n1,n2 "((SLURM_RESTART_COUNT)) || exit 85; $script" --nodes 2)
	wait_until is_requeued "$by_exit"
	touch "$LAB/shared/skip-prolog"
	rm "$LAB/shared/job-$by_hand.waiting"

	on ctl scontrol requeue "$by_hand"
	rerun_soon "$by_hand"
	rerun_soon "$by_exit"

	wait_for_start "$by_hand"
	wait_for_start "$by_exit"
	end_job "$by_hand" "$by_exit"
	assert job_is "$by_hand" COMPLETED
	assert_traces n2 "$before"
}
