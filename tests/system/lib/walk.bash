# The example application as a job of alice's on the Slurm cluster.

readonly EXAMPLES=/src/conf/examples WALK_STEPS=100000

# start_preempting_cluster [OPTION]...: jobs in the partition "urgent" preempt those in "low".
# shellcheck disable=SC2120
start_preempting_cluster() {
	start_cluster --no-hooks --conf RequeueExit=85 --conf "KillWait=$((20 * LAB_PATIENCE))" \
		--conf PreemptType=preempt/partition_prio --conf PreemptMode=REQUEUE \
		--conf 'PartitionName=urgent Nodes=ALL PriorityTier=9 PreemptMode=OFF' "$@"
	on ctl scontrol update PartitionName=low GraceTime=600
	as alice ctl cc -O2 -o random-walk "$EXAMPLES/random-walk.c"
}

# submit_walk FOLDER [SBATCH_OPTION]... <SCRIPT: print the job's id. The script's arguments are the
# walk's: slow enough never to end on the first attempt, and at full speed after that.
submit_walk() {
	as alice ctl mkdir "$1"
	{
		echo '#!/bin/bash'
		echo "set -- $WALK_STEPS \$((SLURM_RESTART_COUNT ? 0 : 50000))"
		cat
	} | submit alice --chdir "$1" --output output --open-mode append "${@:2}"
}

walk_output() {
	cat "$LAB/home/alice/$1/output" 2>/dev/null
}

# walks_have_started FOLDER COUNT
walks_have_started() {
	(($(walk_output "$1" | grep -c 'starts at step 0') == $2))
}

is_requeued() {
	job_is "$1" PENDING && on ctl scontrol show job "$1" | grep -q 'Restarts=[1-9]'
}

has_step_daemon() {
	local node
	for node in "$LAB"/n[0-9]; do
		on "${node##*/}" pgrep --full "^slurmstepd: \[$1\." >/dev/null && return
	done
	return 1
}

# Slurm keeps a requeued job waiting for two minutes, and refuses to start it in the same second. A
# step daemon of the last run that is still ending would remove the cgroup of the next run's step.
rerun_soon() {
	wait_until -t 120 is_requeued "$1"
	wait_until not has_step_daemon "$1"
	on ctl scontrol update "JobId=$1" StartTime=now+2 TimeLimit=60
}

# undisturbed_result RANKS
undisturbed_result() {
	as alice ctl bash -c 'cd "$(mktemp -d)" && for ((rank = 0; rank < $1; rank++)); do
		SLURM_PROCID=$rank ~/random-walk "$2"
	done' - "$1" "$WALK_STEPS" | grep 'ends at'
}

# walk_was_resumed FOLDER RANKS: each rank went on from its one save, to the undisturbed result.
walk_was_resumed() {
	local saves starts
	saves=$(walk_output "$1" | sed -n 's/ saves at step / /p' | sort)
	starts=$(walk_output "$1" | sed -n '/step 0$/!s/ starts at step / /p' | sort)
	[[ $(wc -l <<<"$saves") == "$2" && $saves && $saves == "$starts" ]] &&
		[[ $(walk_output "$1" | grep 'ends at' | sort) == "$(undisturbed_result "$2")" ]]
}
