# What the benchmarks of the Epilog share: one node of a real cluster, where alice's jobs end.

readonly PROLOG=/usr/local/sbin/tidynode-prolog EPILOG=/usr/local/sbin/tidynode-epilog
export SHELL_EPILOG=/src/tests/bench/shell-epilog
readonly JOB=9001
readonly HOOK_ENVIRONMENT=(-c SLURM_CONF=/etc/slurm/slurm.conf SLURMD_NODENAME=n1
	SLURM_JOB_USER=alice SLURM_JOB_UID=2001 SLURM_JOB_GID=2001 'SLURM_JOB_ID=900#')

# start_node SETTINGS: besides the defaults. A first job makes the ledger proof.
start_node() {
	start_cluster --nodes n1
	printf '%s\n' 'mode = enforce' 'deadline = 10min' "$1" | configure n1
	run_job alice n1 true >/dev/null
	wait_until is_quiet
}

is_quiet() {
	not on n1 pgrep --runstates D,R,S '^tidynode' >/dev/null
}

# run_timed PROGRAM [STOPWATCH_OPTION]...: as a hook of alice's job; prints what stopwatch does.
run_timed() {
	on n1 stopwatch "${@:2}" "${HOOK_ENVIRONMENT[@]}" "$1" 2>"$LAB/errors" ||
		die "$(tail "$LAB/errors")"
}

# time_epilog [COMMAND...]: start a job, run COMMAND, and time the job's Epilog. It counts only if
# that Epilog cleaned up after the user.
time_epilog() {
	run_timed "$PROLOG" >/dev/null
	"$@" >&2
	run_timed "$EPILOG"
	[[ $(hook_event n1 epilog "$JOB" .scopes.user.result) == 'done' ]] ||
		die "the Epilog did not clean up: $(hook_event n1 epilog "$JOB")"
}

# time_shell [COMMAND...]
time_shell() {
	"$@" >&2
	run_timed "$SHELL_EPILOG"
}

# median_of RUNS COMMAND...: of the first figure that it prints.
median_of() {
	repeat "$@" | cut -d ' ' -f 1 | median
}

# against_shell RUNS [COMMAND...]: print the ratio of the two epilogs' times after COMMAND.
against_shell() {
	local ours shell
	ours=$(median_of "$1" time_epilog "${@:2}")
	shell=$(median_of "$1" time_shell "${@:2}")
	ratio "$ours" "$shell"
}
