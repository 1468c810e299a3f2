# Gangs of supervisors. Rank N is called rN, and runs on the machine n1, n2 or n3 in turn.
#
# GANG_MOUNT names a folder that the machines share, to hold the lock folders (default /shared).
# In the guest, /nfs3 and /nfs4 are on real NFS.

source "$CHECKOUT/tests/system/lib/nfs.bash"

start_gang_machines() {
	local machine
	for machine in n1 n2 n3; do
		start_machine "$machine"
	done
	if [[ ${GANG_MOUNT-} == /nfs[34] ]]; then
		start_nfs
		mount_nfs n1 n2 n3
	fi
}

choose_lock_dir() {
	LOCKS=${GANG_MOUNT:-/shared}/locks-${WORK##*/}
	FOLDER=$LOCKS/tidynode-walk
}

machine_of() {
	echo "n$(($1 % 3 + 1))"
}

# start_member RANK SIZE [OPTION]...
start_member() {
	MACHINE=$(machine_of "$1") launch "r$1" tidynode-evict --lock-dir "$LOCKS" --job walk \
		--rank "$1" --size "$2" "${@:3}" saver "r$1"
}

# start_gang SIZE [OPTION]...: and wait until all have joined and are ready for their signal.
start_gang() {
	local rank
	for ((rank = $1 - 1; rank >= 0; rank--)); do
		start_member "$rank" "$@"
	done
	for ((rank = 0; rank < $1; rank++)); do
		wait_for "r$rank" ready
	done
	wait_until here grep -qs '^assembled 1' "$FOLDER/leader"
}

# gang_states: each member's, on one line.
gang_states() {
	here tidynode-evict --status "$LOCKS" --json | jq --raw-output '[.members[].state] | join(" ")'
}

# states_are STATE...
states_are() {
	[[ $(gang_states) == "$*" ]]
}

beat_of() {
	here sed -n 's/^beat //p' "$FOLDER/member.$1"
}

beat_reached() {
	local beat
	beat=$(beat_of "$1") && ((${beat:-0} >= $2))
}

# wait_for_beats RANK COUNT: time in which that member has been at work.
wait_for_beats() {
	local beat
	beat=$(beat_of "$1")
	wait_until beat_reached "$1" $((${beat:-0} + $2))
}

assert_folder_gone() {
	assert_equal "$(here ls "$LOCKS")" ''
}
