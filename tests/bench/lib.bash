# The benchmarks' vocabulary, besides that of the system tests.
#
# A file TOPIC.bench defines functions named bench_*. Each runs under `set -e` in a shell of its
# own, starts the machines that it needs, and reports with `row`. Its lab is closed for it.

source tests/lab/lib.bash
source tests/system/lib/machines.bash
source tests/system/lib/slurm.bash
source tests/system/lib/tidynode.bash
source tests/bench/room.bash
trap stop_lab EXIT

# row WHAT USUAL TENFOLD [GOAL [TENFOLD_GOAL]]
#
# A figure is a number and any text: "0.12 (3 of 25 ms)", or - if it was not measured. A goal is
# <, <= or >=, a number and any text: "<= 16 MiB". It holds for both figures unless there is a
# second one; - means none. If make_room has failed, a row that lacks a figure says why.
row() {
	local what=$1 usual=$2 tenfold=$3 goal=${4:--} result=-
	local tenfold_goal=${5:-$goal}
	if [[ $goal != - || $tenfold_goal != - ]]; then
		result=met
		meets "$tenfold" "$tenfold_goal" || result='MISSED at ten times'
		meets "$usual" "$goal" || result=MISSED
	fi
	[[ $usual != - || $tenfold != - ]] || result=-
	if [[ $NO_ROOM && ($usual == - || $tenfold == -) ]]; then
		result="${result#-}, skipped: $NO_ROOM"
		result=${result#, }
	fi
	[[ $tenfold_goal == "$goal" ]] || goal+=", $tenfold_goal"
	printf '%s\t%s\t%s\t%s\t%s\n' "$what" "$usual" "$tenfold" "$goal" "$result" >>"$BENCH_ROWS"
}

# meets FIGURE GOAL
meets() {
	local relation limit
	[[ $1 != - && $2 != - ]] || return 0
	read -r relation limit _ <<<"$2"
	awk "BEGIN { exit !(${1%% *} $relation $limit) }"
}

# calculate EXPRESSION: to three significant digits, or as a whole number.
calculate() {
	awk "BEGIN { x = $1; printf x * x < 1e4 ? \"%.3g\n\" : \"%.0f\n\", x }"
}

# ratio A_MS B_MS: print the figure "A/B (A / B ms)".
ratio() {
	echo "$(calculate "$1 / $2") ($(calculate "$1") / $(calculate "$2") ms)"
}

# median <NUMBERS
median() {
	sort -g | awk '{ all[NR] = $1 } END { if (!NR) exit 1; print all[int((NR + 1) / 2)] }'
}

# repeat COUNT COMMAND...
repeat() {
	local round
	for ((round = 0; round < $1; round++)); do
		"${@:2}"
	done
}

# time_ms MACHINE [STOPWATCH_OPTION]... PROGRAM [ARGUMENT]...: how long it takes there, as root.
# tests/tools/stopwatch.c has the options.
time_ms() {
	on "$1" stopwatch "${@:2}" | cut -d ' ' -f 1 | median
}

# peak_mib MACHINE PROGRAM [ARGUMENT]...: the most memory that it or a child that it reaped held.
peak_mib() {
	calculate "$(on "$1" stopwatch "${@:2}" | cut -d ' ' -f 2) / 1024"
}
