# What the soaks share. Each defines print_figures, and has a SEED.

source "${BASH_SOURCE[0]%/*}/../lab/lib.bash"
source "$CHECKOUT/tests/system/lib/machines.bash"

readonly PROGRESS_SECONDS=30

# open_soak: make a lab, which goes with this script and with its background jobs.
open_soak() {
	require_root "run the soak, which makes namespaces"
	trap close_soak EXIT
	start_lab
}

# A failure may not come again, so its logs are kept.
close_soak() {
	local status=$? logs
	signal_jobs TERM
	if ((status == 1)) && [[ ${LAB-} ]]; then
		logs=$(mktemp /var/tmp/tidynode-soak.XXXXXX.tar.gz)
		(cd "$LAB" && tar --create --gzip --file "$logs" ./*/var/log shared home) 2>/dev/null || true
		echo "the logs are in $logs" >&2
	fi
	stop_lab
}

# start_measuring: the set-up is over. From here on, a soak that is stopped prints its figures.
start_measuring() {
	measure_processor_time
	SECONDS=0 progress_at=$PROGRESS_SECONDS lab_ms_before=$lab_ms script_ms_before=$script_ms
	# The signal may come while the output of a function is redirected.
	exec 8>&1
	trap 'exec >&8; echo "stopped before the last checks:"; print_figures; exit 143' TERM INT
}

# Set lab_ms, for all that has run on the machines, and script_ms, for this script and its commands.
# A command that it runs on a machine is in both.
measure_processor_time() {
	local stat
	read -ra stat </proc/$$/stat
	script_ms=$(((stat[13] + stat[14] + stat[15] + stat[16]) * 10))
	lab_ms=$(awk '$1 == "usage_usec" { print int($2 / 1000) }' "$LAB/cgroup.v2/cpu.stat" 2>/dev/null || echo 0)
}

# print_cost COUNT UNIT
print_cost() {
	local count=$(($1 > 0 ? $1 : 1))
	measure_processor_time
	echo "$SECONDS s; processor time per $2: $(((lab_ms - lab_ms_before) / count)) ms on the machines," \
		"$(((script_ms - script_ms_before) / count)) ms in this script"
}

progress_is_due() {
	((SECONDS >= progress_at)) && progress_at=$((SECONDS + PROGRESS_SECONDS))
}

# broken PROMISE MESSAGE...: by its number in docs/promises.md. Each soak's fail adds what it knows.
broken() {
	fail "promise $1 is broken: ${*:2}"
}

# build_walk MACHINE: the example application with slow-save.c, as /home/alice/random-walk.
build_walk() {
	as alice "$1" cc -O2 -Wl,--wrap=sigaction -o random-walk /src/conf/examples/random-walk.c \
		/src/tests/soak/slow-save.c
}
