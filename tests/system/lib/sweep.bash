# For the tests of lib/sweep, which drive it through tests/tools/sweep.c on a new machine each.

source "$CHECKOUT/tests/lab/cgroups.bash"
CGROUP=$(cgroups_native_version)

# A grace so long that a test which waited for it would fail.
export FOR_EVER=9000000

setup() {
	start_machine n1 --cgroup "$CGROUP"
}

teardown() {
	stop_lab
}

# sweep [OPTION]... COMMAND...: under `run`. With OLD_KERNEL set, calls newer than 4.18 fail so.
sweep() {
	local calls=openat2,pidfd_send_signal,pidfd_open under=()
	[[ -z ${OLD_KERNEL-} ]] || under=(strace --follow-forks --output /var/log/strace
		--trace "$calls,kill" --inject "$calls:error=$OLD_KERNEL")
	run on n1 timeout $((120 * LAB_PATIENCE)) "${under[@]}" sweep "$@"
}

# assert_total COUNTS: the sweep succeeded and removed just that, as in 'file=2 folder=1'.
assert_total() {
	assert_success
	assert_line "total${1:+ $1}"
}

# by USER COMMANDS
by() {
	as "$1" n1 bash -ec "$2"
}

# assert_tree FOLDER [PATH]...: all that is in it.
assert_tree() {
	assert_equal "$(on n1 find "$1" -mindepth 1 -printf '%P\n' | LC_ALL=C sort | xargs)" "${*:2}"
}

# assert_dry_run_foretells [OPTION]... COMMAND...: and leave the real run's output.
assert_dry_run_foretells() {
	local foretold
	sweep -n "$@"
	foretold=$(sort <<<"${output?}")
	sweep "$@"
	assert_equal "$(sort <<<"$output")" "$foretold"
}

# count_alive USER: threads that are not zombies.
count_alive() {
	on n1 ps -L -U "$1" -o state= | grep -cv Z || true
}

# join_group PID PATH: make that cgroup, in the hierarchy that Slurm would use, and move PID there.
join_group() {
	by root "mkdir -p '$(hierarchy)/$2'; echo $1 >'$(hierarchy)/$2/cgroup.procs'"
}

hierarchy() {
	if [[ $CGROUP == v1 ]]; then echo /sys/fs/cgroup/freezer; else echo /sys/fs/cgroup; fi
}

# start_sleeper USER [GROUP]: print its pid once it is `sleep`.
start_sleeper() {
	local pid
	pid=$(spawn "$1" n1 sleep infinity)
	wait_until on n1 grep -qx sleep "/proc/$pid/comm"
	[[ -z ${2-} ]] || join_group "$pid" "$2"
	echo "$pid"
}

# start_headless USER GROUP: a process whose main thread has ended.
start_headless() {
	start_in_group "$2" "setpriv --reuid $1 litter headless"
	wait_until on n1 pgrep --runstates Z litter >/dev/null
}

# is_empty GROUP: ps would miss a process that keeps moving.
is_empty() {
	[[ -z $(on n1 cat "$(hierarchy)/$1/cgroup.procs") ]]
}

# start_in_group GROUP COMMAND
start_in_group() {
	by root "mkdir -p $(hierarchy)/$1; echo 0 >$(hierarchy)/$1/cgroup.procs; $2"
}

# freeze GROUP
freeze() {
	if [[ $CGROUP == v1 ]]; then
		by root "echo FROZEN >$(hierarchy)/$1/freezer.state"
		wait_until on n1 grep -q FROZEN "$(hierarchy)/$1/freezer.state"
	else
		by root "echo 1 >$(hierarchy)/$1/cgroup.freeze"
		wait_until on n1 grep -q 'frozen 1' "$(hierarchy)/$1/cgroup.events"
	fi
}
