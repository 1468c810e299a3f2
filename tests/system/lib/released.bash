# For released-VERSION.bats: what that release left in $FROZEN, and comparisons with it.

source "$CHECKOUT/tests/released/scenes.bash"

# frozen FILE: with the times in its records moved on, as if the release had only just written them.
frozen() {
	local ended
	ended=$(jq --slurp 'last.time[:19] + "Z" | fromdate' "$FROZEN/drained/events.jsonl")
	SHIFT=$((STARTED - ended - 1)) perl -pe \
		's/(?:\b(?=\d{16}\b)|^\w+_s \K)(\d{10})/$1 + $ENV{SHIFT}/ge' "$FROZEN/$1"
}

# restore SCENE [SED_SCRIPT]: leave n1 as the release left it.
restore() {
	frozen "$1/state" | sed -E "${2-}" | snapshot restore
}

# frozen_answer SCENE COMMAND: what the release printed, the last time that it was asked.
frozen_answer() {
	frozen "$1/answers.jsonl" | jq --slurp --arg command "$2" 'map(select(.command == $command))[-1].output'
}

# assert_json_kept OLD_FILE NEW_FILE: see tests/released/lost.jq.
assert_json_kept() {
	run -0 jq --null-input --raw-output --slurpfile old "$1" --slurpfile new "$2" \
		--from-file "$RELEASED/lost.jq"
	assert_output ''
}

# assert_lines_kept OLD_TEXT NEW_TEXT: in any order, and among any others.
assert_lines_kept() {
	assert test -n "$1"
	assert_equal "$(comm -23 <(sort -u <<<"$1") <(sort -u <<<"$2"))" ''
}

# lasting_fields <SNAPSHOT: each file, and each line after its file's name, less the values that
# differ from run to run. The counters and the last valid configuration have tests of their own.
lasting_fields() {
	sed -E 's/(tidynode-trash\/[0-9]+)\.[0-9]+/\1.N/; s/\.[0-9]+(\.0\.lock)$/.N\1/; s/\b[0-9]{16}\b/N/
		/^ *$/d
		s/^(why|text|failure|ours|sent) .+/\1 TEXT/
		s/^(token|beat|check|pid|evicted-sender|cpu-ms|peak-kib) [0-9N]+$/\1 N/
		s/^((ended|since|started)_ms|\w+_s) [1-9][0-9]*$/\1 N/' |
		awk '/^== / { file = $NF; print; next } file !~ /(counters|last-valid.conf)$/ { print file ": " $0 }'
}

# record PATH: the file on n1 that this pattern matches.
record() {
	on n1 sh -c "cat $1"
}

# series <METRICS: the types, and each name with its labels.
series() {
	sed '/^# HELP/d; /^#/!s/ [^ ]*$//'
}

# status JQ_FILTER
status() {
	on n1 tidynode status --json | jq --compact-output --raw-output "$1"
}

# check_exits STATUS: leaves the JSON in $output.
check_exits() {
	run "-$1" --separate-stderr on n1 tidynode check --json
	wait_until is_at_rest
}

# job_folders: all in the places where jobs have folders, but for what outlasts a job.
job_folders() {
	on n1 find "${JOB_FOLDERS[@]}" /run/tidynode/{jobs,ipc} /var/lib/tidynode/owed -mindepth 1 \
		\( -name '*job*' -o -type f \) 2>/dev/null || true
}

drain_node() {
	on ctl scontrol update NodeName=n1 State=DRAIN "Reason=$1"
}

# Restore the drained node, and have the controller hold the reason that the release gave it.
restore_drain() {
	local time
	drain_node "$(frozen drained/state | sed -n 's/^ours //p')"
	time=$(on ctl env SLURM_TIME_FORMAT=%s sinfo --noheader --nodes n1 --format %H)
	restore drained "s/^reason_time_s .*/reason_time_s $time/"
}
