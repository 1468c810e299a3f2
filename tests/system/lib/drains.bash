# For the tests of drains and checks. They share one node, $NODE, and get it as new each time.

# The reason for a blown `fuse gpu`.
export GPU_FAULT='tidynode: command gpu: expected exit 0, found exit 1'

setup() {
	configure "$NODE" <<-EOF
		mode = enforce
		deadline = $((50 * LAB_PATIENCE))s
		processes { grace = 100ms  kill_wait = 1s }
		scratch { path = '/scratch/%u/job_%j' }
		drain { timeout = $((20 * LAB_PATIENCE))s }
	EOF
}

teardown() {
	show_logs
	slurm_daemon thaw ctl
	renew_node
}

renew_node() {
	on "$NODE" bash -e <<-'EOF'
		pkill -KILL --exact stuck-mount || true
		pkill -KILL --uid alice,bob || true
		findmnt --list --noheadings --output TARGET | grep -E '^/mnt/' |
			xargs --no-run-if-empty umount --lazy --no-canonicalize
		chattr -R -f -i /scratch || true
		rm -rf /etc/tidynode/conf.d /run/broken*
	EOF
	cancel_all_jobs
	wait_until is_at_rest
	wait_until on "$NODE" sh -c 'rm -rf /run/tidynode /var/lib/tidynode /scratch/* /tmp/*'
	wait_until is_at_rest
	in_service || resume_node "$NODE"
	wait_until in_service
}

is_at_rest() {
	not on "$NODE" pgrep --runstates D,R,S,t '^tidynode' >/dev/null
}

# fuse NAME [KEYS]: print a check that fails for as long as there is a /run/broken-NAME.
fuse() {
	echo "command '$1' { run = {'/usr/bin/test', '!', '-e', '/run/broken-$1'}"
	echo "  timeout = $((10 * LAB_PATIENCE))s  ${2-failures = 1} }"
}

blow() {
	on "$NODE" touch "/run/broken-$1"
}

mend() {
	on "$NODE" rm "/run/broken-$1"
}

# check [OPTION]...: as an administrator would, with none of Slurm's variables.
check() {
	on "$NODE" tidynode check "$@"
}

# node_flags: IDLE+DRAIN and the like.
node_flags() {
	on ctl scontrol show node "$NODE" | grep -oP '^ +State=\K\S+'
}

in_service() {
	local flags
	flags=$(node_flags) && [[ ! $flags =~ DRAIN|FAIL|DOWN ]]
}

drain_by_hand() {
	on ctl scontrol update "NodeName=$NODE" State=DRAIN "Reason=$1"
}

# assert_drained REASON_REGEX: the whole reason must match.
assert_drained() {
	assert_regex "$(node_flags)" DRAIN
	assert_regex "$(node_reason "$NODE")" "^$1\$"
}

# hang USER PROGRAM: print the pid of a process that SIGKILL does not end, until `unhang`.
hang() {
	local pid
	on "$NODE" sh -ec 'mkdir -p /mnt/deaf; stuck-mount --unkillable /mnt/deaf >/run/deaf.pid'
	pid=$(spawn "$1" "$NODE" "$2" /mnt/deaf/file)
	wait_until on "$NODE" grep -q request_wait_answer "/proc/$pid/wchan"
	echo "$pid"
}

unhang() {
	on "$NODE" pkill -KILL --pidfile /run/deaf.pid
}

# count_stuck NAME_REGEX: how many processes are in state D on a FUSE mount. Fails if none is.
count_stuck() {
	on "$NODE" ps -e -o wchan:32=,comm= | grep -cE "^request_wait_answer +$1"
}
