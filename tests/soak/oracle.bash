# What tests/soak/cluster checks, but for the drains that site.bash causes and checks itself.

# Commands for the nodes are in single quotes.
# shellcheck disable=SC2016

# A process, a file and a segment of an exempt account.
start_bystanders() {
	on "$1" setpriv --reuid nobody sh -ec 'touch /var/tmp/bystander; ipcmk --shmem 1; setsid --fork sleep infinity' \
		&>/dev/null </dev/null
}

check_bystanders() {
	on "$1" sh -c 'test -e /var/tmp/bystander && ipcs -m | grep nobody && pgrep --euid nobody' >/dev/null ||
		broken 1 "an exempt account has lost something on $1"
}

check_nothing_was_lost() {
	[[ ! -s $LAB/shared/soak.lost ]] || broken 1 "lost by a live job: $(<"$LAB/shared/soak.lost")"
}

check_no_job_was_admitted() {
	[[ ! -s $LAB/shared/soak.admitted ]] || broken 7 "let past a fault: $(<"$LAB/shared/soak.admitted")"
}

is_quiet() {
	not on "$1" pgrep '^tidynode' >/dev/null
}

# A GPU is left if the last change to it is a job's, and an action if its /run/undo.JOB is there.
check_nothing_is_left() {
	local left
	wait_until is_quiet "$1" || broken 3 "a program of tidynode's does not end on $1"
	on "$1" tidynode check &>"$LAB/check.out" || broken 7 "the last check of $1 failed: $(<"$LAB/check.out")"
	wait_until is_quiet "$1" || broken 3 "a program of tidynode's does not end on $1"
	left=$(on "$1" bash -s "$(IFS=, && echo "${USERS[*]}")" <<-'EOF'
		pgrep --list-name --uid "$1"
		ipcs | grep ^0x | grep -v nobody
		find /tmp /var/tmp /dev/shm /dev/mqueue -mindepth 1 ! -name bystander ! -name .tidynode-trash
		find /scratch -mindepth 2
		find /run/tidynode/jobs /var/lib/tidynode/owed -type f
		find /run -maxdepth 1 -name 'undo.*'
		grep tidynode-job /proc/self/mounts
		[[ ! -d /run/nvml ]] || tac /run/nvml/changes | awk '!seen[$1]++ && $2 == "job" { print "GPU", $0 }'
		tidynode status --json | jq '.faults[], .problems[]'
	EOF
	)
	[[ -z $left ]] || broken 2 "left on $1: $left"
}

# check_events NODE EXCUSE_REGEX: no run outlasts the default deadline, or fails without a cause.
check_events() {
	local found
	found=$(events "$1" "select(.duration_ms > 51000 or (.exit != 0 and (tostring | test(\"$2\") | not)))")
	[[ -z $found ]] && return
	jq --exit-status --slurp 'all(.duration_ms <= 51000)' <<<"$found" >/dev/null || broken 3 "on $1: $found"
	broken 7 "a run failed on $1, which was sound: $found"
}

count_epilogs() {
	cat "$LAB"/n?/var/log/tidynode/events.jsonl | grep -c '"program":"epilog"'
}

epilogs_reach() {
	(($(count_epilogs) >= $1))
}

# run_calm_jobs: fill the nodes once, and wait without a question to the controller.
run_calm_jobs() {
	local node before
	before=$(count_epilogs)
	for node in "${NODES[@]}"; do
		on "$node" touch /run/spared
		submit bob --nodelist "$node" --array 1-2 --gres gpu:1 --output /dev/null --wrap true >/dev/null
	done
	wait_until epilogs_reach $((before + 2 * ${#NODES[@]})) || fail "the last jobs do not end"
}

# The controller counts its calls by kind. These are all that tidynode can make.
check_healthy_jobs_make_no_call() {
	local calls
	run_calm_jobs # after a boot, the first may ask
	on ctl sdiag --reset >/dev/null
	run_calm_jobs
	calls=$(on ctl sdiag)
	[[ $calls == *REQUEST_SUBMIT_BATCH_JOB* ]] || fail "sdiag does not list the calls: $calls"
	not grep -E 'REQUEST_(JOB_INFO|NODE_INFO|BUILD_INFO|UPDATE_NODE)' <<<"$calls" >&2 ||
		broken 4 "healthy jobs have called the controller"
}
