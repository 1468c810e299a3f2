# tidynode on a machine: its configuration, its hooks and what they report.

# configure MACHINE... <CONTENTS: write tidynode.conf.
configure() {
	local machine contents
	contents=$(cat)
	for machine; do
		put "$machine" /etc/tidynode/tidynode.conf <<<"$contents"
	done
}

# configure_also LINE...: override or add to the configuration of $NODE, or else of n1.
configure_also() {
	printf '%s\n' "$@" | put "${NODE:-n1}" /etc/tidynode/conf.d/test.conf
}

# run_hook MACHINE prolog|epilog JOB USER [VARIABLE=VALUE]...: as slurmd does, with no PATH.
run_hook() {
	on "$1" hook "$2" "$3" "$4" SLURMD_NODENAME="$1" "${@:5}"
}

# events MACHINE [JQ_FILTER]: one line for each event, or for each result of the filter.
events() {
	# A hook that was killed may have left half a line.
	jq --raw-input --compact-output --raw-output "fromjson? | ${2:-.}" \
		"$LAB/$1/var/log/tidynode/events.jsonl"
}

# last_event MACHINE [JQ_FILTER]
last_event() {
	last_event_where "$1" true "${2:-.}"
}

# hook_event MACHINE prolog|epilog JOB [JQ_FILTER]: the last of that hook for that job.
hook_event() {
	last_event_where "$1" ".program == \"$2\" and .job == $3" "${4:-.}"
}

# last_event_where MACHINE JQ_CONDITION JQ_FILTER: with one jq, which is slow to start.
last_event_where() {
	jq --null-input --raw-input --compact-output --raw-output \
		"[inputs | fromjson? | select($2)] | last // empty | $3" \
		"$LAB/$1/var/log/tidynode/events.jsonl"
}

# syslog MACHINE: tidynode's lines. They arrive a moment after they were sent.
syslog() {
	grep -a tidynode "$LAB/$1/var/log/syslog"
}
