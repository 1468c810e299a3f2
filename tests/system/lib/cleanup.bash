# For the tests of the cleanup, which share one node, n1, and get it as new each time.

# A job that the controller has never heard of, for hooks that a test runs itself.
export UNKNOWN_JOB=9001

setup() {
	forget_everything
	configure n1 <<-EOF
		mode = enforce
		deadline = $((50 * LAB_PATIENCE))s
		processes { grace = 200ms }
		scratch { path = '/scratch/%u/job_%j' }
		drain { timeout = $((20 * LAB_PATIENCE))s }
	EOF
}

teardown() {
	show_logs
	leave_node_idle
}

# A test fails here if it has drained the node.
leave_node_idle() {
	configure_also
	cancel_all_jobs
	wait_until node_is n1 idle || fail "n1 is $(node_state n1): $(node_reason n1)"
}

background_work_is_done() {
	not on n1 pgrep --runstates D,R,S,T,t '^tidy|^strace' >/dev/null
}

forget_everything() {
	wait_until background_work_is_done
	on n1 bash -e <<-'EOF'
		pkill -KILL --full -- '-daemon infinity$' || true
		pkill -KILL --uid alice,bob,carol,dave || true
		for kind in shm sem msg; do ipcrm --all=$kind; done
		findmnt --list --noheadings --output TARGET | grep -E '^/(tmp|var/tmp|scratch)/' |
			xargs --no-run-if-empty umount --lazy --no-canonicalize
		rm -rf /{etc,run,var/lib,var/log}/tidynode /shared/gate.*
		find /tmp /var/tmp /dev/shm /dev/mqueue /scratch -mindepth 1 -delete
		: >/var/log/syslog
	EOF
}

# leave_mess USER NAME [FOLDER]...: outside any job, as by ssh, so that Slurm ends none of it.
leave_mess() {
	as "$1" n1 mess make "${@:2}"
}

# assert_mess intact|gone NAME [FOLDER]...
assert_mess() {
	assert_equal "$(on n1 mess check "${@:2}")" "$1"
}

# assert_scope JOB SCOPE RESULT [WHY_REGEX]: according to the event of the job's Epilog.
assert_scope() {
	assert_equal "$(hook_event n1 epilog "$1" ".scopes.$2.result")" "$3"
	assert_regex "$(hook_event n1 epilog "$1" ".scopes.$2.why")" "${4-.}"
}

# Another user's Epilog, which takes up whatever is owed.
settle_debts() {
	run_hook n1 epilog $((UNKNOWN_JOB + 1)) heidi
	wait_until background_work_is_done
}

# end_job_without_controller stop|freeze start|thaw: both hooks of a job of alice's, in between.
# They must succeed, sooner than libslurm gives up by itself, and the job's scratch must go.
end_job_without_controller() {
	local scratch=/scratch/alice/job_$UNKNOWN_JOB
	configure_also 'drain { timeout = 1s }'
	slurm_daemon "$1" ctl
	run on n1 timeout $((8 * LAB_PATIENCE)) sh -ec \
		"hook prolog $UNKNOWN_JOB alice; test -d $scratch; hook epilog $UNKNOWN_JOB alice"
	slurm_daemon "$2" ctl
	configure_also
	assert_success
	refute exists n1 "$scratch"
}

# fill USER FOLDER: with enough files to keep `slowly` busy for some seconds.
fill() {
	as "$1" n1 bash -ec "mkdir -p '$2'; touch '$2'/{1..300}"
}

# is_half_swept FOLDER: some of the files of `fill` have gone.
is_half_swept() {
	(($(on n1 find "$1" -type f 2>/dev/null | wc -l) < 300))
}

# with_hook_replaced prolog|epilog COMMAND... <SCRIPT: the real hook is $0.real meanwhile.
with_hook_replaced() {
	local hook=/usr/local/sbin/tidynode-$1 status=0
	on n1 mv "$hook" "$hook.real"
	put n1 "$hook" 755
	"${@:2}" || status=$?
	on n1 mv "$hook.real" "$hook"
	return "$status"
}

# move_to_cgroup MACHINE PID PATH: in the hierarchy that Slurm would use there.
move_to_cgroup() {
	local root=/sys/fs/cgroup/freezer
	on "$1" test -d "$root" || root=/sys/fs/cgroup
	on "$1" sh -ec "mkdir -p '$root/$3'; echo $2 >'$root/$3/cgroup.procs'"
}

# start_session_under PROGRAM USER: a root process called PROGRAM with a child of USER's.
start_session_under() {
	local parent
	on n1 cp /bin/dash "/root/$1"
	parent=$(spawn root n1 "/root/$1" -c "setpriv --reuid $2 sleep infinity; exit")
	wait_until on n1 pgrep --parent "$parent" --uid "$2"
}
