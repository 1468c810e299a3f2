# Whether this machine can hold a benchmark. One that takes more than half of the pids, the memory
# or the disk that the machine has left may take the machine down, or measure only that it is full.

export NO_ROOM=

# make_room PROCESSES MEMORY_MIB [DISK_MIB]: raise the open lab's limits by that much. If the machine
# cannot spare it, fail and put the reason in $NO_ROOM.
make_room() {
	NO_ROOM=
	fits "$1" pids "$(free_pids)" &&
		fits "$2" 'MiB of memory' "$(free_memory_mib)" &&
		fits "${3:-0}" 'MiB of disk' "$(df --block-size 1M --output=avail "$LAB" | tail -n 1)" ||
		return 1
	tests/lab/lab limit $((LAB_PIDS + $1)) $((LAB_MEMORY_MIB + $2)) || exit
}

# fits NEEDED WHAT FREE
fits() {
	(($1 * 2 <= $3)) && return
	NO_ROOM="it needs $1 $2, over half of the $(($3)) that are free"
	return 1
}

least() {
	sort -n | head -n 1
}

# room_in_cgroups LAB_GROUP LIMIT_FILE USAGE_FILE DIVISOR: in each limited group above the lab's.
room_in_cgroups() {
	local group
	group=$(realpath "$1/..")
	while [[ -e $group/cgroup.procs ]]; do
		if [[ -e $group/$2 && $(<"$group/$2") != max ]]; then
			echo $((($(<"$group/$2") - $(<"$group/$3")) / $4))
		fi
		group=${group%/*}
	done
}

free_pids() {
	local tasks
	IFS=' /' read -r _ _ _ _ tasks _ </proc/loadavg
	{
		echo $(($(</proc/sys/kernel/pid_max) - tasks))
		echo $(($(</proc/sys/kernel/threads-max) - tasks))
		room_in_cgroups "$LAB/cgroup.pids" pids.max pids.current 1
	} | least
}

free_memory_mib() {
	{
		awk '/^MemAvailable/ { print int($2 / 1024) }' /proc/meminfo
		room_in_cgroups "$LAB/cgroup.memory" memory.max memory.current $((2 ** 20))
		room_in_cgroups "$LAB/cgroup.memory" memory.limit_in_bytes memory.usage_in_bytes $((2 ** 20))
	} | least
}
