# A lab's control groups: one below its opener's in each hierarchy that it uses, and in that one
# for each machine. The links $LAB/cgroup.v1 (the freezer) and $LAB/cgroup.v2 lead to them.

# Print the version that Slurm can use here. It refuses v2 on a host that has both.
cgroups_native_version() {
	if [[ -d /sys/fs/cgroup/freezer ]]; then echo v1; else echo v2; fi
}

# cgroups_create_in VERSION MOUNT_POINT CONTROLLER
cgroups_create_in() {
	local own group
	own=$(sed -n "s/^[0-9]*:$3://p" /proc/self/cgroup)
	group=$2${own%/}/${LAB##*/}
	ln -s "$group" "$LAB/cgroup.$1"
	mkdir "$group" || die "cannot make a cgroup; the lab needs a writable $2"
}

cgroups_create() {
	local unified=/sys/fs/cgroup
	if [[ $(cgroups_native_version) == v1 ]]; then
		cgroups_create_in v1 /sys/fs/cgroup/freezer freezer
		unified+=/unified
	fi
	[[ -e $unified/cgroup.controllers ]] || return 0
	cgroups_create_in v2 "$unified" ''
	cgroups_delegate "$LAB/cgroup.v2"
}

# cgroups_delegate GROUP: pass every controller of a v2 group on to its children.
cgroups_delegate() {
	local controller
	for controller in $(<"$1/cgroup.controllers"); do
		echo "+$controller" >"$1/cgroup.subtree_control"
	done
}

# cgroups_join MACHINE: move this process to the machine's groups.
cgroups_join() {
	local hierarchy group
	for hierarchy in "$LAB"/cgroup.v?; do
		group=$hierarchy/$1
		[[ -d $group ]] || mkdir "$group"
		[[ ! -d $group/init.scope ]] || group+=/init.scope
		echo 0 >"$group/cgroup.procs"
	done
}

# cgroups_vacate_root MACHINE: as systemd does, for a v2 group with members passes on no controller.
cgroups_vacate_root() {
	local group=$LAB/cgroup.v2/$1 pid
	[[ -d $group ]] || return 0
	mkdir "$group/init.scope"
	for pid in $(<"$group/cgroup.procs"); do
		echo "$pid" >"$group/init.scope/cgroup.procs"
	done
	cgroups_delegate "$group"
}

# cgroups_remove [MACHINE]: fails while the groups have members, so retry it after killing those.
cgroups_remove() {
	local hierarchy group state
	for hierarchy in "$LAB"/cgroup.v?; do
		[[ -d $hierarchy/${1-} ]] || continue
		group=$(realpath "$hierarchy/${1-}")
		# SIGKILL does not reach a process that v1 has frozen.
		while read -r state; do
			echo THAWED >"$state"
		done < <(find "$group" -name freezer.state)
		find "$group" -depth -type d -delete || return 1 # in a trap, a bare return says 0
	done 2>/dev/null
}
