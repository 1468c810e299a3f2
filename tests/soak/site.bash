# For `cluster --site`: nodes with the plugin, GPUs and actions, and the faults that drain them.
# n1 and n2 give their jobs private folders. n3 does not, so that its sweeps have work.

# Commands for the nodes are in single quotes.
# shellcheck disable=SC2016

source "$CHECKOUT/tests/system/lib/gpus.bash"
source "$CHECKOUT/tests/system/lib/kernel-log.bash"

readonly CPUS=20

# Release 0.1.0 understands all of this.
configure_site() {
	put "$1" /etc/tidynode/conf.d/site.conf <<-EOF
		$([[ $1 == n3 ]] || echo 'private {}')
		drain { max_resumes = 100  timeout = $((20 * LAB_PATIENCE))s }
		action 'do' { before = job  run = {'/bin/sh', '-c', ': >/run/undo.\$SLURM_JOB_ID'} }
		action 'undo' {
		    after = job
		    run = {'/bin/sh', '-c', 'test ! -e /run/broken-action && exec rm -f /run/undo.\$SLURM_JOB_ID'}
		}
		command 'fuse' { run = {'/usr/bin/test', '!', '-e', '/run/broken-check'}  failures = 1 }
		command 'probe' {
		    run = {'/bin/sh', '-c', 'test ! -e /run/broken-probe || exec sleep 600'}
		    timeout = $((3 * LAB_PATIENCE))s
		    failures = 1
		}
	EOF
}

# Jobs note their GPUs in the stand-in's list of changes once they may write to it.
configure_gpus() {
	put "$1" /etc/tidynode/conf.d/gpu.conf <<<"gpu { reset = {compute_mode}  timeout = $((20 * LAB_PATIENCE))s }"
	on "$1" chmod 666 /run/nvml/changes
}

# equip_node NODE: each of tidynode's state folders is a small disk of its own.
equip_node() {
	NODE=$1 install_gpus
	NODE=$1 empty_kernel_log
	configure_site "$1"
	on "$1" sh -ec 'for folder in /run/tidynode /var/lib/tidynode; do
		mount -t tmpfs -o X-mount.mkdir,size=8M,mode=755 state $folder; done'
}

# slurmd wants devices when it starts. Jobs cannot open those, so the plain files then come back.
start_slurmd_with_gpus() {
	on "$1" bash -ec 'mkdir -p /dev/plain; mv /dev/nvidia? /dev/plain
		for minor in {0..7}; do mknod "/dev/nvidia$minor" c 195 "$minor"; done'
	slurm_daemon start "$1"
	on "$1" sh -c 'mv /dev/plain/* /dev'
}

# Slurm starts batch jobs once a second, so the number of CPUs limits the jobs in a second.
equip_cluster() {
	local machine
	for machine in "${NODES[@]}" ctl; do
		slurm_daemon stop "$machine"
	done
	sed -i -e "/^NodeName=/s/CPUs=8/CPUs=$CPUS Gres=gpu:8/" -e '$a GresTypes=gpu' "$LAB/shared/slurm/slurm.conf"
	echo 'Name=gpu File=/dev/nvidia[0-7]' >"$LAB/shared/slurm/gres.conf"
	echo 'required /usr/local/lib/slurm/spank_tidynode.so' >"$LAB/shared/slurm/plugstack.conf"
	[[ -z $RELEASE ]] || install_stage "$RELEASE" ctl "${NODES[@]}"
	slurm_daemon start ctl
	for machine in "${NODES[@]}"; do
		equip_node "$machine"
		[[ $RELEASE ]] || configure_gpus "$machine"
		start_slurmd_with_gpus "$machine"
	done
}

# Under running jobs, and with no restart of slurmd.
upgrade() {
	local node stage
	stage=$(env --chdir "$CHECKOUT" realpath "${BUILD:-build}/stage")
	on n1 cmp - /usr/local/sbin/tidynode-epilog <"$RELEASE/usr/local/sbin/tidynode-epilog"
	install_stage "$stage" ctl "${NODES[@]}"
	on n1 cmp - /usr/local/sbin/tidynode-epilog <"$stage/usr/local/sbin/tidynode-epilog"
	for node in "${NODES[@]}"; do
		configure_gpus "$node"
	done
}

# A power cut. The open descriptor keeps /var/lib/tidynode as it was at that moment.
reboot() {
	local node=$1 state
	check_bystanders "$node"
	exec {state}<"/proc/$(<"$LAB/$node/init.pid")/root/var/lib/tidynode"
	stop_machine "$node"
	on ctl scontrol update "NodeName=$node" State=DOWN Reason=power
	start_machine "$node"
	on "$node" sh -ec 'mkdir -p /etc/slurm /run/munge
		mount --bind /shared/slurm /etc/slurm
		munged --force --key-file /etc/slurm/munge.key --log-file /var/log/munged.log --seed-file /run/munge/seed'
	configure_node "$node"
	equip_node "$node"
	configure_gpus "$node"
	tar --create --directory "/proc/self/fd/$state/" . | on "$node" tar --extract --directory /var/lib/tidynode
	exec {state}<&-
	start_bystanders "$node"
	start_slurmd_with_gpus "$node"
	resume_node "$node" 2>/dev/null || true # Slurm may have done so
}

# send_job NODE: one more job, so that a hook runs there however short the queue is.
send_job() {
	submit alice --nodelist "$1" --output /dev/null --wrap true >/dev/null
}

check_node() {
	on "$1" timeout $((55 * LAB_PATIENCE)) tidynode check &>"$LAB/check.out" ||
		(($? != 124)) || broken 3 "a check on $1 has outlasted its deadline"
}

# reason_matches NODE REGEX: and the node is drained. Slurm may have been first, for a killed hook.
reason_matches() {
	local regex="^drain[^ ]* ((Prolog|Epilog) error; )?$2"
	[[ $(on ctl sinfo --noheader --Node --nodes "$1" --format '%T %E') =~ $regex ]]
}

# hooks_drain NODE REGEX [COMMAND...]: COMMAND keeps the cause up.
hooks_drain() {
	reason_matches "$1" "$2" && return
	"${@:3}"
	undo_slurms_drain "$1"
	send_job "$1"
	sleep 1
	return 1
}

# That of a hook that was killed just before the fault began.
undo_slurms_drain() {
	not reason_matches "$1" '(Prolog|Epilog) error$' || resume_node "$1"
}

is_back() {
	check_node "$1"
	undo_slurms_drain "$1"
	node_is "$1" '(idle|mixed|allocated|completing)[-*+]?'
}

expect_return() {
	wait_until -t 30 is_back "$1" ||
		broken 7 "$1 is sound, but stays out: $(node_reason "$1"): $(<"$LAB/check.out")"
}

fill() {
	on "$1" sh -c 'cat /dev/zero >>"$0/.filler"' "$2" 2>/dev/null || true
}

# full_disk NODE FOLDER
full_disk() {
	wait_until -t 150 hooks_drain "$1" 'tidynode: .*No space left' fill "$@" ||
		broken 5 "$2 is full on $1, and its reason is: $(node_reason "$1")"
	on "$1" rm "$2/.filler"
	expect_return "$1"
}

full_run() {
	full_disk "$1" /run/tidynode
}

full_var_lib() {
	full_disk "$1" /var/lib/tidynode
}

failing_action() {
	on "$1" touch /run/broken-action
	wait_until -t 150 hooks_drain "$1" 'tidynode: action undo after job [0-9]+ exited with 1' ||
		broken 5 "an action fails on $1, and its reason is: $(node_reason "$1")"
	on "$1" rm /run/broken-action
	expect_return "$1"
}

# break_check NODE check|probe REASON_REGEX
break_check() {
	on "$1" touch "/run/broken-$2"
	check_node "$1"
	reason_matches "$1" "$3" || broken 5 "a check fails on $1, and its reason is: $(node_reason "$1")"
}

hanging_check() {
	break_check "$1" probe 'tidynode: command probe: expected an answer within'
	on "$1" rm /run/broken-probe
	expect_return "$1"
}

# An administrator lifts the drain too early. doomed-hook notes each job that then gets in.
failing_check() {
	break_check "$1" check 'tidynode: command fuse: '
	on "$1" touch /run/known-broken
	wait_until resume_node "$1"
	wait_until -t 150 refuses_jobs "$1" || broken 7 "$1 is broken, and is not drained again"
	on "$1" rm /run/known-broken /run/broken-check
	expect_return "$1"
}

refuses_jobs() {
	check_no_job_was_admitted
	hooks_drain "$1" 'tidynode: command fuse: '
}

administrator() {
	on ctl scontrol update "NodeName=$1" State=DRAIN 'Reason=bad DIMM'
	break_check "$1" check 'bad DIMM; tidynode: command fuse: '
	on "$1" rm /run/broken-check
	wait_until -t 30 is_left_to_administrator "$1" ||
		broken 5 "the administrator's drain of $1 has become: $(node_state "$1"), $(node_reason "$1")"
	wait_until resume_node "$1"
}

is_left_to_administrator() {
	check_node "$1"
	reason_matches "$1" 'bad DIMM$'
}

# cause_fault MISHAP NODE: no hook is killed there meanwhile, as Slurm would drain the node for that.
cause_fault() {
	on "$2" touch /run/spared
	"$1" "$2"
	on "$2" rm -f /run/spared
}
