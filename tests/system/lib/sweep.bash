# For the tests of the sweeps. The tests of a file share one machine, n1, and get it as new each
# time. It runs a real slurmctld, which tells tidynode that a user has no job, and no slurmd, so
# that every cgroup is the test's own.

source "$CHECKOUT/tests/lab/cgroups.bash"
CGROUP=$(cgroups_native_version)

# A grace so long that a test which waited for it would fail.
export FOR_EVER=50m

# The command that tidynode runs under. A test sets it for one call, as in UNDER='prlimit ...'.
UNDER=

# What the tests start from. A file may replace it.
CONFIGURATION='scopes = {job, user}'

setup_file() {
	start_machine n1 --cgroup "$CGROUP"
	by root 'mkdir -p /etc/{slurm,tidynode/conf.d} /run/munge /var/spool/slurm{ctl,}d'
	put n1 /etc/slurm/slurm.conf <<-EOF
		$(grep -v ^SlurmctldHost= "$CHECKOUT/tests/lab/slurm.conf")
		SlurmctldHost=n1
		PrologFlags=Alloc
		NodeName=n1
		PartitionName=low Nodes=n1
	EOF
	configure n1 <<-EOF
		mode = enforce
		$CONFIGURATION
		deadline = 1h
		processes { grace = 100ms  kill_wait = 10m }
		drain { timeout = $((20 * LAB_PATIENCE))s }
	EOF
	by root 'install -m 600 <(head -c 128 /dev/urandom) /etc/slurm/munge.key
		munged --force --key-file /etc/slurm/munge.key --log-file /var/log/munged.log \
			--seed-file /run/munge/seed
		slurmctld </dev/null'
	wait_until controller_is_listening
	by root 'cp /etc/passwd /run/passwd; findmnt --list --noheadings --output TARGET >/run/mounts'
}

controller_is_listening() {
	[[ $(on n1 ss --no-header --listening --tcp 'sport = 6817') ]]
}

# End or remove all that the last test left. Of the processes that are not spared, init stays.
setup() {
	on n1 bash -es "$(hierarchy)" <<-'EOF'
		shopt -s nullglob dotglob
		find "$1" -mindepth 2 -name freezer.state -exec sh -c 'echo THAWED >"$0"' {} \;
		pkill -KILL --uid alice,bob || true
		spared='bash|munged|slurmctld|slurmscriptd|syslog-sink'
		until [[ $(pgrep --inverse --exact "$spared") == 1 ]]; do
			pkill -KILL --inverse --exact "$spared"
		done
		find "$1" -mindepth 1 -depth -type d ! -name init.scope -delete

		findmnt --list --noheadings --output TARGET | grep -vxFf /run/mounts | tac |
			xargs --no-run-if-empty umount --lazy --no-canonicalize
		ipcrm --all
		chmod 755 /scratch
		chmod 1777 /var/tmp
		cp /run/passwd /etc/passwd
		: >/var/log/syslog
		chattr -f -R -i /scratch /var/tmp || true
		rm -rf /{tmp,var/tmp,dev/shm,dev/mqueue,scratch,mnt,home/alice,etc/tidynode/conf.d}/* \
			/{run,var/lib,var/log}/tidynode /var/log/strace /etc/subuid
	EOF
}

# by USER COMMANDS
by() {
	as "$1" n1 bash -ec "$2"
}

# sweep_only FOLDER [KEY]...: and none of the default folders.
sweep_only() {
	local folder lines=("sweep '$1' { ${*:2} }")
	for folder in /tmp /var/tmp /dev/shm; do
		[[ $folder == "$1" ]] || lines+=("sweep '$folder' { enabled = no }")
	done
	configure_also "${lines[@]}"
}

# limited COMMAND...: on n1, with a time limit, and under $UNDER. With OLD_KERNEL set, system calls
# that are newer than Linux 4.18 fail with that error.
limited() {
	local calls=openat2,pidfd_send_signal,pidfd_open under
	read -ra under <<<"$UNDER"
	[[ -z ${OLD_KERNEL-} ]] || under=(strace --follow-forks --output /var/log/strace
		--trace "$calls,kill" --inject "$calls:error=$OLD_KERNEL")
	on n1 timeout $((120 * LAB_PATIENCE)) "${under[@]}" "$@"
}

# summarize [JQ_FILTER] <JSON: turn an event into lines such as these, which the tests assert on.
#   removed file /tmp/one
#   kept folder /tmp/two: not empty
#   total files=1
#   bytes 4096
#   scope user done
#   problem TEXT
summarize() {
	jq --raw-output "${1-.}"' | def why: if .why then ": \(.why)" else "" end;
		(.items[] | "\(.outcome) \(.kind) \(.name // .id)\(why)"),
		([.removed | to_entries[] | select(.value > 0) | " \(.key)=\(.value)"] | "total\(join(""))"),
		"bytes \(.bytes)",
		(.scopes | to_entries[] | "scope \(.key) \(.value.result)\(.value | why)"),
		"problem \(.problems[])"'
}

# summarize_last PROGRAM: the last event of epilog, reaper and so on.
summarize_last() {
	grep "\"program\":\"$1\"" "$LAB/n1/var/log/tidynode/events.jsonl" | tail -n 1 | summarize
}

# clean USER [--dry-run]: `tidynode clean` under `run`, with its summary as the output. Only a dry
# run lists what is kept.
clean() {
	run summarize_clean "$@"
}

summarize_clean() {
	local result=0
	limited tidynode clean --json --user "$@" >"$BATS_TEST_TMPDIR/json" || result=$?
	summarize 'if .dry_run then .events[0] + {items} else .events[0] end' <"$BATS_TEST_TMPDIR/json"
	return "$result"
}

# epilog JOB [--dry-run]: the same for the Epilog of a job of alice's. Its dry run is report mode.
epilog() {
	local override=/etc/tidynode/conf.d/z-report.conf
	[[ -z ${2-} ]] || on n1 tee "$override" <<<'mode = report' >/dev/null
	run summarize_epilog "$1"
	[[ -z ${2-} ]] || on n1 rm "$override"
}

summarize_epilog() {
	local result=0
	limited hook epilog "$1" alice 2>>"$LAB/shared/epilog.log" || result=$?
	summarize_last epilog
	return "$result"
}

# assert_dry_run_foretells clean USER | epilog JOB: leaves the real run's output, and the dry run's
# in $foretold.
assert_dry_run_foretells() {
	"$@" --dry-run
	assert_success
	foretold=${output?}
	"$@"
	assert_equal "$(sort <<<"$output")" "$(grep -v ^kept <<<"$foretold" | sort)"
}

# assert_done: the first scope, which is the job's or else the user's, ran to its end.
assert_done() {
	assert_success
	assert_regex "$(grep -m 1 ^scope <<<"$output")" '^scope (job|user) done'
	refute_line --regexp '^(failed|problem) '
}

# assert_total COUNTS: the cleanup was done and removed just that, as in 'files=2 folders=1'.
assert_total() {
	assert_done
	assert_line "total${1:+ $1}"
}

# assert_tree FOLDER [PATH]...: all that is in it.
assert_tree() {
	assert_equal "$(on n1 find "$1" -mindepth 1 -printf '%P\n' | LC_ALL=C sort | xargs)" "${*:2}"
}

# interrupt CALL NTH 'PATH...' COMMANDS PROGRAM...: on n1, stop PROGRAM's worker after its NTH
# system call CALL on one of these paths, and run the shell COMMANDS before it goes on. Prints
# "interrupted" unless there was no such call.
interrupt() {
	limited bash -es "$@" <<-'EOF'
		set -o pipefail
		exec 4>&1
		# A class of calls stops it once for each member, and a stop is told for each thread.
		strace --follow-forks --output /dev/fd/3 $(printf -- '-P %s ' $3) --trace="$1" \
			--inject="$1:signal=STOP:when=$2" "${@:5}" 3>&1 >&4 </dev/null | {
			while read -r pid line; do
				[[ $line == *'stopped by SIGSTOP'* ]] || continue
				if ((stops++ == 0)); then
					sh -c "$4" </dev/null || result=1
					echo interrupted
				fi
				kill -CONT "$pid" 2>/dev/null || true
			done
			exit "${result-0}"
		}
	EOF
}

# sweep_tool ARGUMENT...: tests/tools/sweep.c under `run`, for what no shipped program can show.
sweep_tool() {
	run limited sweep "$@"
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
