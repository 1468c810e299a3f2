# Machines, and commands and files on them.

# Open a lab that lasts as long as this test, or as this file if called from setup_file.
start_lab() {
	start_lab_for $$
}

# start_lab_for PID
start_lab_for() {
	LAB=$("$CHECKOUT/tests/lab/lab" open "$1" 2>&1) || die "$LAB"
	export LAB
}

stop_lab() {
	[[ -z ${LAB-} ]] || "$CHECKOUT/tests/lab/lab" close
	unset LAB
}

# start_machine NAME [--hostname HOST] [--cgroup v1|v2|hybrid]
start_machine() {
	[[ ${LAB-} ]] || start_lab
	"$CHECKOUT/tests/lab/machine" start "$@"
}

# stop_machine NAME: as a power cut would.
stop_machine() {
	"$CHECKOUT/tests/lab/machine" stop "$1"
}

# as USER MACHINE COMMAND...
as() {
	"$CHECKOUT/tests/lab/machine" run "$2" "$1" "${@:3}"
}

# on MACHINE COMMAND...: as root.
on() {
	as root "$@"
}

# spawn USER MACHINE COMMAND...: start COMMAND in a session of its own and print its pid there.
# Its output goes to $LAB/shared/spawned-MACHINE-USER.log.
spawn() {
	as "$1" "$2" sh -c 'setsid env --default-signal "$@" </dev/null >>"$0" 2>&1 & echo $!' \
		"/shared/spawned-$2-$1.log" "${@:3}"
}

# put MACHINE PATH [MODE] <CONTENTS
put() {
	on "$1" sh -ec 'mkdir -p "${1%/*}"; cat >"$1.new"; chmod "$2" "$1.new"; mv "$1.new" "$1"' \
		put "$2" "${3:-644}"
}

# uid_of USER: the same on every machine.
uid_of() {
	stat -c %u "$LAB/home/$1"
}

# exists MACHINE PATH: a dangling symlink does too.
exists() {
	on "$1" test -L "$2" -o -e "$2"
}

# is_alive MACHINE PID: a zombie is not, unless it has threads that are.
is_alive() {
	on "$1" ps -L -o state= -p "$2" | grep -qv Z
}

# Print the end of every log. bats shows it only if the test has failed.
show_logs() {
	[[ -d ${LAB-} && -z ${BATS_TEST_COMPLETED-} ]] || return 0
	find "$LAB"/*/var/log "$LAB/shared" -maxdepth 1 -type f -size +0 \
		\( -name '*.log' -o -name syslog \) ! -name munged.log -exec tail -v -n 15 {} + || true
}
