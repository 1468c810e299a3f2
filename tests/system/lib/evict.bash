# Supervisors that alice runs on the lab's machines, with no scheduler. Each has a NAME, which is
# also that of its application: see tests/tools/saver.c for the files that steer that.

# Give the test a folder of its own, which is the working folder here and on the machines.
enter_work_folder() {
	WORK=/home/alice/${1:-test-$BATS_TEST_NUMBER}
	install -d -o "$(uid_of alice)" "$LAB$WORK"
	cd "$LAB$WORK" || return
}

# End what alice has left on the machines, and show what a failed test's programs wrote.
leave_work_folder() {
	local machine
	[[ ${BATS_TEST_COMPLETED-} ]] || tail -v -n 20 ./*.out ./*.log || true
	for machine; do
		on "$machine" pkill -KILL --uid alice || true
	done
}

# here [VARIABLE=VALUE]... COMMAND...: as alice on $MACHINE, in the work folder.
here() {
	as alice "${MACHINE:-n1}" env --chdir "$WORK" "$@"
}

# launch NAME [VARIABLE=VALUE]... COMMAND...: in the background, on $MACHINE.
launch() {
	rm -f "$1".{pid,out,status,log}
	echo "${MACHINE:-n1}" >"$1.machine"
	spawn alice "${MACHINE:-n1}" env --chdir "$WORK" attend "$@" >/dev/null
	wait_until test -s "$1.pid"
}

# supervise NAME [OPTION]...: a saver under tidynode-evict, once it is ready for its signal.
supervise() {
	launch "$1" tidynode-evict "${@:2}" saver "$1"
	wait_for "$1" ready
}

# wait_for NAME EVENT: until the application has logged EVENT.
wait_for() {
	wait_until grep -qs "^$2" "$1.log"
}

application_pid() {
	sed -n 's/^started //p' "$1.log"
}

# send NAME SIGNAL...: to the supervisor.
send() {
	on "$(<"$1.machine")" bash -c 'for signal; do kill -s "$signal" "$0"; done' "$(<"$1.pid")" "${@:2}"
}

# send_to_all NAME SIGNAL...: to every process of its session, as some schedulers do.
send_to_all() {
	local signal
	for signal in "${@:2}"; do
		on "$(<"$1.machine")" pkill "-$signal" --session "$(<"$1.pid")"
	done
}

# Whether the supervisor has read every signal that was sent to it, and acted on them.
has_caught_up() {
	on "$(<"$1.machine")" cat "/proc/$(<"$1.pid")/status" |
		grep -cE '^ShdPnd:\s0+$|^State:\sS' | grep -qx 2
}

has_exited() {
	[[ -s $1.status ]]
}

application_runs() {
	is_alive "$(<"$1.machine")" "$(application_pid "$1")"
}

# assert_exit NAME STATUS [REGEX]: wait for it to exit so, having printed a line that matches.
assert_exit() {
	wait_until has_exited "$1"
	assert_equal "$(<"$1.status")" "$2"
	[[ -z ${3-} ]] || assert grep -qE -- "$3" "$1.out"
}

# assert_signals NAME COUNT
assert_signals() {
	assert_equal "$(grep -c '^signal' "$1.log")" "$2"
}

# assert_saved NAME...: each saved at its one signal, and exited as evicted.
assert_saved() {
	local name
	for name; do
		assert_exit "$name" 85 'save confirmed'
		assert_signals "$name" 1
		assert grep -qx saved "$name.log"
	done
}
