#!/usr/bin/env bats
# bats file_tags=matrix,debian13,forky
# Checks and actions for some jobs only, with what the real Slurm tells its hooks.

load lib/common
load lib/drains

export NODE=n1

# n1 has two GPUs and four cores of two threads. n2 has the same cores, and keeps one for itself.
setup_file() {
	local cores='Sockets=1 CoresPerSocket=4 ThreadsPerCore=2' machine
	start_cluster --nodes 'n1 n2' --conf GresTypes=gpu --conf SelectTypeParameters=CR_Core
	echo 'NodeName=n1 Name=gpu File=/dev/null,/dev/zero' >"$LAB/shared/slurm/gres.conf"
	sed -i "s/^NodeName=n1 .*/& $cores Gres=gpu:2/; s/^NodeName=n2 .*/& $cores CpuSpecList=6,7/" \
		"$LAB/shared/slurm/slurm.conf"
	for machine in ctl n1 n2; do
		slurm_daemon stop "$machine"
		slurm_daemon start "$machine"
	done
	wait_until node_is n1 idle
	wait_until node_is n2 idle
}

note_kinds() {
	local kind
	for kind in gpu whole_node multi_node; do
		echo "action $kind { before = job  after = job  jobs = {$kind}  run = /bin/true }"
	done
}

# assert_kinds NODE JOB KINDS: its Prolog and its Epilog there both ran those actions.
assert_kinds() {
	local hook
	for hook in prolog epilog; do
		assert_equal "$hook $2: $(hook_event "$1" "$hook" "$2" '.actions // [] | join(" ")')" \
			"$hook $2: $3"
	done
}

# quick_job SRUN_OPTION...: print its id.
quick_job() {
	as alice ctl srun "$@" printenv SLURM_JOB_ID | sed -n 1p
}

@test "an action is run for the jobs of its kind, before and after alike" {
	configure_also "$(note_kinds)"
	note_kinds | configure n2
	small=$(quick_job -w n1)
	gpu=$(quick_job -w n1 --gres gpu:1)
	half=$(quick_job -w n1 -N1 -n4)
	cores=$(quick_job -w n1 -N1 -n4 --hint nomultithread)
	uneven=$(quick_job -N2 -n10)
	exclusive=$(quick_job -N2 --exclusive --gres gpu:0)
	wait_until queue_is_empty

	assert_kinds n1 "$small" ''
	assert_kinds n1 "$gpu" gpu
	assert_kinds n1 "$half" ''
	assert_kinds n1 "$cores" whole_node
	assert_kinds n1 "$uneven" 'whole_node multi_node'
	assert_kinds n2 "$uneven" multi_node
	assert_kinds n2 "$exclusive" 'whole_node multi_node'
}

@test "a job of another kind neither fails a check nor ends its fault" {
	configure_also 'file /run/broken-sound { when = {epilog}  jobs = {gpu, multi_node} }'
	for variables in SLURM_JOB_GPUS=0 SLURM_JOB_NUM_NODES=2; do
		run_hook n1 epilog 9001 alice "$variables"
	done
	run -1 run_hook n1 epilog 9002 alice SLURM_JOB_GPUS=0 SLURM_JOB_NUM_NODES=2
	on n1 touch /run/broken-sound
	run_hook n1 epilog 9003 alice
	assert_equal "$(on n1 tidynode status --json | jq '.faults | length')" 1
	run -0 check
	assert in_service
}
