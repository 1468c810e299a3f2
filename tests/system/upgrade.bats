#!/usr/bin/env bats
# bats file_tags=matrix
# An upgrade under running jobs. The first release, which differs most from today's source, is built
# from git's history and installed on a real cluster, with its hooks and its plugin. Today's programs
# then replace it.

load lib/common
load lib/plugin

source "$CHECKOUT/tests/released/scenes.bash"

PROGRAMS=(sbin/tidynode{,-prolog,-epilog,-check} bin/tidynode-{evict,mpirun} lib/slurm/spank_tidynode.so)

setup_file() {
	NEW=$(env --chdir "$CHECKOUT" realpath "${BUILD:-build}/stage")
	OLD=$("$RELEASED/build" 0.1.0 2>"$BATS_FILE_TMPDIR/why") || (($? == 3)) ||
		fail "$(<"$BATS_FILE_TMPDIR/why")"
	export NEW OLD
	[[ $OLD ]] || return 0
	# A requeued job waits until its credential has expired.
	start_plugin_cluster 'n1 n2' --conf RequeueExit=85 --conf "KillWait=$((20 * LAB_PATIENCE))" \
		--conf "AuthInfo=cred_expire=$((10 * LAB_PATIENCE))"
	configure_nodes "metrics { file = '/run/tidynode.prom' }"
}

# slurmd keeps the plugin that it has loaded, and an upgrade does not restart it.
setup() {
	[[ $OLD ]] || skip "$(<"$BATS_FILE_TMPDIR/why")"
	install_stage "$OLD" ctl n1 n2
	assert_installed "$OLD"
	for node in n1 n2; do
		slurm_daemon stop "$node"
		slurm_daemon start "$node"
	done
}

teardown() {
	[[ $OLD ]] || return 0
	[[ ${BATS_TEST_COMPLETED-} ]] || tail -v "$LAB"/home/alice/*.{out,log} || true
	leave_nodes_idle
}

assert_installed() {
	local program
	for program in "${PROGRAMS[@]}"; do
		on n1 cmp - "/usr/local/$program" <"$1/usr/local/$program"
	done
}

upgrade() {
	install_stage "$NEW" ctl n1 n2
	assert_installed "$NEW"
}

# runs STAGE NODE PID: whether that process is the tidynode-evict of that stage.
runs() {
	on "$2" cmp --quiet - "/proc/$3/exe" <"$1/usr/local/bin/tidynode-evict"
}

# assert_supervisors STAGE NODE...: each node has some, and all are of that stage.
assert_supervisors() {
	local node pids pid
	for node in "${@:2}"; do
		pids=$(on "$node" pgrep --exact tidynode-evict)
		for pid in $pids; do
			assert runs "$1" "$node" "$pid"
		done
	done
}

# assert_nothing_left NODE
assert_nothing_left() {
	wait_until trashes_are_empty "$1"
	assert_equal "$(on "$1" find /tmp /var/tmp /dev/shm /scratch /run/tidynode/{jobs,ipc} \
		-mindepth 1 \( -name '*job*' -o ! -type d \))" ''
	assert_equal "$(on "$1" tidynode status --json | jq --compact-output '[.jobs, .owed, .faults, .problems] | add')" '[]'
}

prologs_counted() {
	on n1 sed -n 's/^tidynode_runs_total{program="prolog",result="ok"} //p' /run/tidynode.prom
}

# code_of FILE: a hash of the instructions alone, which no path or date is in.
code_of() {
	readelf --hex-dump .text "$1" | sha256sum
}

@test "the release's programs are not today's" {
	for program in "${PROGRAMS[@]}"; do
		[[ $(code_of "$OLD/usr/local/$program") != "$(code_of "$NEW/usr/local/$program")" ]] ||
			fail "$program has the release's code, so the other tests do not upgrade it"
	done
}

@test "a job keeps its private folders, IPC and scratch through the upgrade, and then loses them" {
	old=$(start_job alice n1 'echo old | tee /tmp/file /dev/shm/file "$SCRATCH/file"; segment 7 old')
	as alice n1 mess make outside
	prologs=$(prologs_counted)

	upgrade

	look='cat /tmp/file /dev/shm/file "$SCRATCH/file"; segment 7'
	run -0 step "$old" sh -c "$look"
	assert_output $'old\nold\nold\nold'

	new=$(start_job alice n1 'test ! -e /tmp/file; echo new | tee /tmp/file /dev/shm/file "$SCRATCH/file"; segment 7 new')
	run_job alice n1 true
	on n1 tidynode check
	assert_equal "$(prologs_counted)" $((prologs + 2))
	assert_equal "$(on n1 tidynode status --json | jq -c '[.jobs[] | select(.known_by[0] == "record").job]')" "[$old,$new]"
	run -0 step "$old" sh -c "$look"
	assert_output $'old\nold\nold\nold'

	end_job "$new"
	assert_equal "$(on n1 mess check outside)" intact
	run -0 step "$old" sh -c "$look"
	assert_output $'old\nold\nold\nold'

	end_job "$old"
	assert_equal "$(on n1 mess check outside)" gone
	assert_nothing_left n1
	assert_equal "$(on n1 tidynode history --json --job "$old" | jq -c 'map(.program)')" '["prolog","epilog"]'
}

# has_attempt NAME NUMBER: the two tasks of that attempt are ready for their signal.
has_attempt() {
	(($(cat "$LAB/home/alice/$1$2".[01].log 2>/dev/null | grep -c ready) == 2))
}

# rerun JOB: as soon as Slurm has requeued it.
rerun() {
	wait_until job_is "$1" PENDING
	on ctl scontrol update "JobId=$1" StartTime=now+2
}

@test "an old gang is evicted by today's program, and its count of attempts goes on" {
	# Each save fails, so that the count is kept on file and the second attempt is the last.
	echo 1 | tee "$LAB"/home/alice/failing{0,1}.{0,1}.code
	job=$(submit alice --nodes 2 --open-mode append <<-'EOF'
		#!/bin/bash
		exec tidynode-evict --lock-dir locks --max-restarts 2 srun tidynode-evict \
			sh -c 'touch /tmp/file "$SCRATCH/file"; exec saver "failing$TIDYNODE_RESTART_COUNT.$SLURM_PROCID"'
	EOF
	)
	wait_until has_attempt failing 0

	upgrade

	assert_supervisors "$OLD" n1 n2
	wait_until as alice ctl sh -c 'tidynode-evict --status locks --json |
		jq --exit-status --slurp "[.[].members[].state] == [range(3) | \"running\"]"'
	as alice ctl tidynode-evict --request locks --job "$job"
	rerun "$job"
	assert_equal "$(cat "$LAB"/home/alice/failing0.?.log | grep -c '^signal')" 2
	assert grep -qx 'unsaved 1' "$LAB"/home/alice/locks/.tidynode-*.attempts

	wait_until has_attempt failing 1
	assert_supervisors "$NEW" n1 n2
	as alice ctl tidynode-evict --request locks --job "$job"
	wait_until job_is "$job" FAILED
	assert_regex "$(on ctl scontrol show job "$job")" 'Restarts=1 .*ExitCode=124:0'
	assert_equal "$(ls -A "$LAB/home/alice/locks")" ''
	assert_nothing_left n1
	assert_nothing_left n2
}

@test "an old batch script's supervisor and today's tasks save together, and the job resumes" {
	job=$(submit alice --nodes 2 --open-mode append --checkpoint-signal=USR1 <<-'EOF'
		#!/bin/bash
		touch script.started
		until [[ -e script.upgraded ]]; do sleep 0.1; done
		srun sh -c 'exec saver "mixed$TIDYNODE_RESTART_COUNT.$SLURM_PROCID"'
		echo next line
	EOF
	)
	wait_until test -e "$LAB/home/alice/script.started"

	upgrade
	touch "$LAB/home/alice/script.upgraded"

	wait_until has_attempt mixed 0
	assert runs "$OLD" n1 "$(on n1 pgrep --oldest --exact tidynode-evict)"
	assert_supervisors "$NEW" n2
	on n2 kill -TERM "$(on n2 pgrep --oldest --exact tidynode-evict)"
	rerun "$job"
	assert_equal "$(cat "$LAB"/home/alice/mixed0.?.log | grep -cE '^(signal|saved)')" 4

	echo 0 | tee "$LAB"/home/alice/mixed1.{0,1}.end
	wait_until job_is "$job" COMPLETED
	assert_equal "$(job_output alice "$job" | grep -c 'next line')" 1
	assert_equal "$(find "$LAB/home/alice" -name '*tidynode*')" ''
	assert_nothing_left n1
	assert_nothing_left n2
}
