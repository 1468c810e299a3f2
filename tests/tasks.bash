# Runs tasks side by side, reports each as it ends, and counts their tests.

readonly RESULTS=$BUILD/results
readonly TASK_LIMIT=$((2100 * LAB_PATIENCE))

# in_background FUNCTION [ARGUMENT]...: the tasks that it starts end with it.
in_background() {
	(
		trap 'signal_jobs TERM' EXIT
		"$@"
	) &
}

begin_results() {
	rm -rf "$RESULTS"
	mkdir -p "$RESULTS"
	: >"$RESULTS/counts"
	: >"$RESULTS/failures"
	trap 'signal_jobs TERM' EXIT
}

# Print the totals, and fail unless every test that ran has passed and there was one. What failed is
# named again first, for a reader who gets only the end of a long log.
end_results() {
	cat "$RESULTS/failures"
	awk '{ passed += $1; failed += $2; skipped += $3 }
	END {
		if (skipped) print skipped " skipped"
		print passed + 0 " passed, " failed + 0 " failed"
		exit failed || !passed
	}' "$RESULTS/counts"
}

# count_tests STATUS LOG: print passed, failed and skipped. Output that is not TAP is one test.
count_tests() {
	awk -v status="$1" -v strict="${CI-}" '
	/^1\.\.[0-9]+$/ { planned += substr($0, 4); tap = 1 }
	/^ok / { if (tolower($0) ~ /# skip/) skipped++; else passed++ }
	END {
		if (!tap) { planned = 1; passed = status == 0; skipped = 0 }
		if (strict == "true") skipped = 0
		failed = planned - passed - skipped
		if (failed <= 0) failed = status != 0 || !planned
		print passed + 0, failed, skipped + 0
	}' "$2"
}

# report NAME STATUS LOG SECONDS
report() {
	local name=$1 status=$2 log=$3 seconds=$4 passed failed skipped verdict=ok
	read -r passed failed skipped < <(count_tests "$status" "$log")
	((failed == 0)) || verdict=FAIL
	{
		flock 9
		echo "$passed $failed $skipped" >&9
		printf '%-4s %-48s %4d passed %4d s\n' "$verdict" "$name" "$passed" "$seconds"
		sed -n 's/^ok .*# skip.*/     &/Ip' "$log"
		((failed == 0)) || sed '/^ok /d; s/^/     /' "$log"
		((failed == 0)) || {
			echo "FAIL $name"
			grep --text --max-count=3 --after-context=14 '^not ok' "$log" || tail "$log"
		} >>"$RESULTS/failures"
		((status != 124)) || echo "     stopped after $TASK_LIMIT s"
	} 9>>"$RESULTS/counts"
	((failed == 0))
}

# For the background only. The task's whole output stays in $RESULTS.
run_and_report() {
	local log=$RESULTS/${1//[^[:alnum:].]/-}.log status=0 start=$SECONDS
	timeout --kill-after 10 "$TASK_LIMIT" env --default-signal "${@:2}" </dev/null &>"$log" &
	trap 'signal_jobs TERM' INT TERM
	wait $! || status=$?
	report "$1" "$status" "$log" $((SECONDS - start))
}

# task NAME COMMAND...: run it, and fail if it does.
task() {
	run_and_report "$@" &
	wait $!
}

# queue_task LIMIT NAME COMMAND...: start it as soon as fewer than LIMIT are running.
queue_task() {
	while (($(jobs -pr | wc -l) >= $1)); do
		wait -n || true
	done
	run_and_report "${@:2}" &
}
