# tidynode on a machine: its configuration, its hooks and what they report.

# configure MACHINE... <CONTENTS: write tidynode.conf.
configure() {
	local machine contents
	contents=$(cat)
	for machine; do
		put "$machine" /etc/tidynode/tidynode.conf <<<"$contents"
	done
}

# run_hook MACHINE prolog|epilog JOB USER [VARIABLE=VALUE]...: as slurmd does, with no PATH.
run_hook() {
	local machine=$1 hook=$2 job=$3 user=$4 uid
	uid=$(uid_of "$user")
	on "$machine" env --ignore-environment \
		SLURM_CONF=/etc/slurm/slurm.conf SLURM_CLUSTER_NAME=lab SLURMD_NODENAME="$machine" \
		SLURM_SCRIPT_CONTEXT="${hook}_slurmd" SLURM_JOB_ID="$job" SLURM_JOB_USER="$user" \
		SLURM_JOB_UID="$uid" SLURM_JOB_GID="$uid" "${@:5}" "/usr/local/sbin/tidynode-$hook"
}

# events MACHINE [JQ_FILTER]: one line for each event, or for each result of the filter.
events() {
	jq --compact-output --raw-output "${2:-.}" "$LAB/$1/var/log/tidynode/events.jsonl"
}

# last_event MACHINE [JQ_FILTER]
last_event() {
	events "$1" | tail -n 1 | jq --compact-output --raw-output "${2:-.}"
}

# syslog MACHINE: tidynode's lines. They arrive a moment after they were sent.
syslog() {
	grep -a tidynode "$LAB/$1/var/log/syslog"
}
