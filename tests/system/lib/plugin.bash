# For the tests of the SPANK plugin.

export PLUGIN=/usr/local/lib/slurm/spank_tidynode.so

# start_plugin_cluster NODES [START_CLUSTER_OPTION]...
start_plugin_cluster() {
	export NODES=$1
	start_cluster --nodes "$NODES" --plugstack "required $PLUGIN" "${@:2}"
}

# configure_nodes [LINE]...: everything is private and there is scratch, unless a LINE says otherwise.
configure_nodes() {
	local node
	for node in $NODES; do
		configure "$node" <<-EOF
			mode = enforce
			deadline = $((50 * LAB_PATIENCE))s
			processes { grace = 200ms }
			scratch { path = '/scratch/%u/job_%j.%n' }
			private {}
		EOF
		printf '%s\n' "$@" | put "$node" /etc/tidynode/conf.d/test.conf
	done
}

# A test fails here if it has drained a node.
leave_nodes_idle() {
	local node
	show_logs
	cancel_all_jobs
	for node in $NODES; do
		wait_until -t 10 node_is "$node" idle || fail "$node is drained: $(node_reason "$node")"
		wait_until not on "$node" pgrep --runstates D,R,S slurmstepd >/dev/null
	done
}

# step JOB [SRUN_ARGUMENT]...: one more step of alice's job, started from outside.
step() {
	as alice ctl srun --jobid "$1" --overlap --quiet "${@:2}"
}

# alone [SRUN_ARGUMENT]...: a job of alice's on n1 that is one step.
alone() {
	as alice ctl srun --nodelist n1 --quiet "$@"
}

trashes_are_empty() {
	[[ -z $(on "$1" find /tmp /var/tmp /scratch -path '*/.tidynode-trash/*' -print -quit) ]]
}

# traces NODE: whatever jobs could leave there. The trashes and a user's part of scratch may stay.
traces() {
	wait_until trashes_are_empty "$1"
	on "$1" bash -e <<-'EOF'
		findmnt --list --noheadings --output TARGET,FSTYPE
		find /tmp /var/tmp /dev/shm /dev/mqueue -mindepth 1 ! -name .tidynode-trash
		find /scratch /run -name '*job[-_]*' -o -path '*/jobs/*' -o -path '*/requeued/*'
		readlink /proc/[0-9]*/ns/{mnt,ipc} | sort -u
		ipcs
	EOF
}

traces_are() {
	[[ $(traces "$1") == "$2" ]]
}

# assert_traces NODE TRACES: Slurm's step daemons take a moment to exit.
assert_traces() {
	wait_until -t 20 traces_are "$1" "$2" || assert_equal "$(traces "$1")" "$2"
}

# holder JOB FOLDER: where n1 keeps what the job sees as FOLDER.
holder() {
	on n1 find "$2" -maxdepth 1 -name ".tidynode-job-$1.*"
}

# Leave a file and a segment in a batch job, and find them in a step but not in another job.
assert_jobs_are_private() {
	job=$(start_job alice n1 'touch /tmp/a /var/tmp/b /dev/shm/c /dev/mqueue/d; segment 7 e')
	look='find /tmp /var/tmp /dev/shm /dev/mqueue -name "?" -printf %f; segment 7 2>&1 || true'

	assert_equal "$(step "$job" sh -c "$look")" abcde
	assert_equal "$(alone sh -c "$look")" 'no such segment'
}

# assert_saves_once COMMAND: where Slurm sends SIGTERM to every descendant, which saver would die of.
assert_saves_once() {
	cd "$LAB/home/alice" || return
	rm -f app.log
	job=$(submit alice --checkpoint-signal=USR1 --wrap "$1 app; echo next line")
	wait_until grep -qs ready app.log

	cancel_job "$job"

	assert_equal "$(grep -cE '^(signal|saved)$' app.log)" 2
	run job_output alice "$job"
	assert_output --regexp 'SIGUSR1 to pid [0-9]+; save confirmed'
	refute_line 'next line'
}

# assert_mpi_runs NODES FOLDER: four ranks, each with the plugin's private FOLDER. Where Slurm was
# built without PMIx, as in Debian forky, mpirun starts them.
assert_mpi_runs() {
	local rank="findmnt --noheadings --output FSROOT $2 | grep -q tidynode; exec ./ranks"
	# Open MPI 6 does not find the lab's network by itself.
	local mpirun='mpirun.openmpi --bind-to none --mca btl_tcp_if_include 192.0.2.0/24'
	as alice ctl mpicc.openmpi -o ranks /src/tests/system/lib/ranks.c

	if on ctl srun --mpi=list 2>&1 | grep pmix >/dev/null; then
		run as alice ctl srun --mpi=pmix --nodes "$1" --ntasks 4 sh -ec "$rank"
	else
		run as alice ctl sh -c 'sbatch --quiet --wait --output mpi.out "$@"; code=$?; cat mpi.out; exit $code' \
			sh --nodes "$1" --ntasks 4 --wrap "$mpirun sh -ec '$rank'"
	fi
	assert_success
	assert_line '4 ranks, sum 6'
	refute_output --partial PMIX
}
