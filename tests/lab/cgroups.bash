# A lab's control groups: one below its opener's in each hierarchy that it uses.
#
#   $LAB/cgroup.v1, $LAB/cgroup.v2          the freezer's and the unified one; each machine has a
#                                           group in them
#   $LAB/cgroup.pids, $LAB/cgroup.memory    those that hold the limits; with v2 they are cgroup.v2
#   $LAB/cgroup.cpu                         with v1, one share of the processors for the whole lab.
#                                           Else the kernel may give one to each of its sessions.

# Print the version that Slurm can use here. It refuses v2 on a host that has both.
cgroups_native_version() {
	if [[ -d /sys/fs/cgroup/freezer ]]; then echo v1; else echo v2; fi
}

# cgroups_create_in LINK MOUNT_POINT CONTROLLER
cgroups_create_in() {
	local own group
	own=$(sed -nE "s/^[0-9]*:([^:]*,)?$3(,[^:]*)?://p" /proc/self/cgroup)
	own=${own%/lab-openers}
	group=$2${own%/}/${LAB##*/}
	ln -s "$group" "$LAB/cgroup.$1"
	mkdir "$group" || die "cannot make a cgroup; the lab needs a writable $2"
}

cgroups_create() {
	local controller
	if [[ $(cgroups_native_version) == v1 ]]; then
		cgroups_create_in v1 /sys/fs/cgroup/freezer freezer
		for controller in pids memory cpu; do
			cgroups_create_in "$controller" "/sys/fs/cgroup/$controller" "$controller"
		done
		[[ -e /sys/fs/cgroup/unified/cgroup.controllers ]] || return 0
		cgroups_create_in v2 /sys/fs/cgroup/unified ''
	else
		cgroups_create_in v2 /sys/fs/cgroup ''
		ln -s cgroup.v2 "$LAB/cgroup.pids"
		ln -s cgroup.v2 "$LAB/cgroup.memory"
		cgroups_allow_limits "$(realpath "$LAB/cgroup.v2/..")"
	fi
	cgroups_delegate "$LAB/cgroup.v2"
}

# cgroups_allow_limits GROUP: let the children of the opener's v2 group have limits. Only the root
# may have members as well, so those of any other group move down into GROUP/lab-openers.
cgroups_allow_limits() {
	local controller
	for controller in memory pids; do
		grep -qw "$controller" "$1/cgroup.controllers" ||
			die "the lab needs the $controller controller for its limits, and $1 has none"
	done
	until echo +memory +pids 2>/dev/null >"$1/cgroup.subtree_control"; do
		cgroups_move_members "$1" lab-openers || die "cannot enable the controllers in $1"
	done
}

# cgroups_move_members GROUP CHILD: fails if none could be moved.
cgroups_move_members() {
	local pid status=1
	mkdir -p "$1/$2"
	for pid in $(<"$1/cgroup.procs"); do
		# 0 is a process of another pid namespace, and any process may have ended meanwhile.
		((pid != 0)) || continue
		if echo "$pid" 2>/dev/null >"$1/$2/cgroup.procs" || [[ ! -e /proc/$pid ]]; then
			status=0
		fi
	done
	return "$status"
}

# cgroups_limit PIDS MEMORY_MIB
cgroups_limit() {
	local memory=$LAB/cgroup.memory/memory
	echo "$1" >"$LAB/cgroup.pids/pids.max"
	if [[ -e $memory.max ]]; then
		echo "$2M" >"$memory.max"
	else
		echo "$2M" >"$memory.limit_in_bytes"
	fi
}

# Print a line for each limit that the lab has run into.
cgroups_print_limits_reached() {
	! grep -qs '^max [1-9]' "$LAB/cgroup.pids/pids.events" ||
		echo "the lab has reached its limit on processes (LAB_PIDS)"
	! grep -qs '^oom_kill [1-9]' "$LAB"/cgroup.memory/memory.{events,oom_control} ||
		echo "the lab has reached its limit on memory (LAB_MEMORY_MIB)"
}

# cgroups_delegate GROUP: pass every controller of a v2 group on to its children.
cgroups_delegate() {
	local controller
	for controller in $(<"$1/cgroup.controllers"); do
		echo "+$controller" >"$1/cgroup.subtree_control"
	done
}

# cgroups_join MACHINE: move this shell to the machine's groups. With v1 it moves as a thread, which
# spares it a lock on all the processes of the host.
cgroups_join() {
	local group
	if [[ -e $LAB/cgroup.v1 ]]; then
		for group in "$LAB"/cgroup.{pids,memory,cpu,"v1/$1"}; do
			echo 0 >"$group/tasks"
		done
	fi
	group=$LAB/cgroup.v2/$1
	[[ ! -d $group/init.scope ]] || group+=/init.scope
	[[ ! -d $group ]] || echo 0 >"$group/cgroup.procs"
}

# cgroups_add MACHINE
cgroups_add() {
	local hierarchies=("$LAB"/cgroup.v?)
	mkdir -p "${hierarchies[@]/%//$1}"
}

# cgroups_vacate_root MACHINE: as systemd does, for a v2 group with members passes on no controller.
cgroups_vacate_root() {
	local group=$LAB/cgroup.v2/$1
	[[ -d $group ]] || return 0
	cgroups_move_members "$group" init.scope
	cgroups_delegate "$group"
}

# cgroups_remove [MACHINE]: fails while the groups have members, so retry it after killing those.
cgroups_remove() {
	local hierarchy group state
	for hierarchy in "$LAB"/cgroup.{v1,v2,pids,memory,cpu}; do
		[[ -d $hierarchy/${1-} ]] || continue
		group=$(realpath "$hierarchy/${1-}")
		# SIGKILL does not reach a process that v1 has frozen.
		[[ $hierarchy != *v1 ]] || while read -r state; do
			echo THAWED >"$state"
		done < <(find "$group" -name freezer.state)
		find "$group" -depth -type d -delete || return 1 # in a trap, a bare return says 0
	done 2>/dev/null
}
