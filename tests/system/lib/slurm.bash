# The Slurm cluster and its jobs. Users submit from their home folders on ctl.

# start_cluster [OPTION]...: see tests/lab/slurm.
start_cluster() {
	[[ ${LAB-} ]] || start_lab
	"$CHECKOUT/tests/lab/slurm" start "$@"
}

# slurm_daemon start|stop|freeze|thaw MACHINE
slurm_daemon() {
	"$CHECKOUT/tests/lab/slurm" daemon "$@"
}

# submit USER [SBATCH_ARGUMENT]...: print the job's id.
submit() {
	as "$1" ctl sbatch --parsable "${@:2}"
}

# start_job USER NODE [COMMANDS [SBATCH_OPTION]...]: print the id of a batch job that has run the
# shell COMMANDS without error and now waits for end_job.
start_job() {
	local job
	job=$(queue_job "$@") && wait_for_start "$job" && echo "$job"
}

# queue_job USER NODE [COMMANDS [SBATCH_OPTION]...]: start_job without wait_for_start.
queue_job() {
	submit "$1" --nodelist "$2" "${@:4}" <<-EOF
		#!/bin/bash -e
		${3-}
		source /src/tests/system/lib/await-end.bash
	EOF
}

# wait_for_start JOB
wait_for_start() {
	wait_until test -e "$LAB/shared/job-$1.waiting" && return
	cat "$LAB"/home/*/"slurm-$1.out" >&2
	return 1
}

# allocate USER NODE: print the id of an allocation that runs nothing.
allocate() {
	as "$1" ctl salloc --no-shell --nodelist "$2" 2>&1 | grep -oP 'Granted job allocation \K\d+'
}

# end_job JOB...: let jobs of start_job exit, all at once, and wait for their Epilogs.
end_job() {
	local job
	release_job "$@"
	for job; do
		wait_for_job "$job" || return
	done
}

# release_job JOB...: the same without waiting.
release_job() {
	local job
	for job; do
		echo 1<>"$LAB/shared/job-$job.fifo"
	done
}

# run_job USER NODE COMMANDS [SBATCH_OPTION]...: print the id of a batch job that has run the shell
# COMMANDS without error and whose Epilog has ended.
run_job() {
	local job
	job=$(start_job "$@") && end_job "$job" && echo "$job"
}

# cancel_job JOB: and wait for its Epilogs.
cancel_job() {
	on ctl scancel "$1" && wait_for_job "$1"
}

# wait_for_job JOB: until it has ended for good, and its Epilogs too.
wait_for_job() {
	wait_until job_is "$1" 'COMPLETED|FAILED|CANCELLED|TIMEOUT|PREEMPTED|NODE_FAIL'
}

# job_state JOB: PENDING, RUNNING, COMPLETING, COMPLETED and so on.
job_state() {
	on ctl squeue --noheader --states all --jobs "$1" --format %T
}

# job_is JOB STATE_REGEX
job_is() {
	[[ $(job_state "$1") =~ ^($2)$ ]]
}

# job_output USER JOB
job_output() {
	cat "$LAB/home/$1/slurm-$2.out"
}

# node_state NODE: idle, mixed, drained, draining, fail and so on.
node_state() {
	on ctl sinfo --noheader --Node --partition low --nodes "$1" --format %T
}

# node_is NODE STATE_REGEX
node_is() {
	[[ $(node_state "$1") =~ ^($2)$ ]]
}

# node_reason NODE: "none" if there is none.
node_reason() {
	on ctl sinfo --noheader --Node --partition low --nodes "$1" --format %E
}

resume_node() {
	on ctl scontrol update "NodeName=$1" State=RESUME
}

# Cancel every job and wait for the Epilogs.
cancel_all_jobs() {
	on ctl scancel --partition low
	wait_until queue_is_empty
}

queue_is_empty() {
	local jobs
	jobs=$(on ctl squeue --noheader) && [[ -z $jobs ]]
}
