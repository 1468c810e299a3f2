#!/usr/bin/env bats
# bats file_tags=matrix
# Today's programs read all that a release stored, and still store and print all that it did.
# This file's name says which release. tests/released/freeze says what was kept of it.

load lib/common
load lib/released

setup_file() {
	local version=${BATS_TEST_FILENAME##*/released-}
	export FROZEN=$RELEASED/${version%.bats} STARTED=$EPOCHSECONDS
	start_scene_cluster
}

setup() {
	clear_scene
	configure_scene
}

# assert_scene_kept SCENE [CORRECTION]: today's programs play it, and every field and value is still
# there. CORRECTION is a jq filter that puts right an event in which the release was wrong.
assert_scene_kept() {
	local file
	cd "$BATS_TEST_TMPDIR" || return
	"scene_$1"
	for file in "$FROZEN/$1"/*.jsonl; do
		jq --compact-output "${2-.}" "$file" >frozen
		assert_json_kept frozen "${file##*/}"
	done
	[[ ! -e $FROZEN/$1/state ]] ||
		assert_lines_kept "$(lasting_fields <"$FROZEN/$1/state")" "$(lasting_fields <state)"
}

# This comes first, so that the real job has the id that it had then.
@test "status still tells how a job without a record is known" {
	assert_scene_kept unrecorded
}

@test "the events, each command's JSON and the metrics still have every name" {
	assert_scene_kept ordinary
	assert_lines_kept "$(series <"$FROZEN/ordinary/metrics.prom")" "$(series <metrics.prom)"
}

@test "jobs' records and requeue notes are still written with every field" {
	# A Prolog that could not make a private folder let the job start, and fail.
	assert_scene_kept jobs \
		'if .program == "prolog" and .job == 9002 then .exit = 1 | .actions = [] else . end'
}

@test "owed cleanups are still written with every field" {
	assert_scene_kept owed
}

@test "faults and drains are still written with every field" {
	assert_scene_kept drained
}

@test "a stuck check is still written with every field" {
	assert_scene_kept stuck
}

@test "a gang's files and the count of attempts are still written with every field" {
	assert_scene_kept gang
}

@test "every option is still taken, and an unknown one gives the same exit status" {
	assert_equal "$(cut -d ' ' -f 2- "$FROZEN/options" | with_statuses)" "$(<"$FROZEN/options")"
}

@test "every key of the configuration still means the same, as written and as printed" {
	for file in written printed; do
		configure n1 <"$FROZEN/configuration/$file.conf"
		assert_json_kept "$FROZEN/configuration/answers.jsonl" <(answer root tidynode config --json)
	done
}

@test "status lists the old jobs, owed cleanups, faults and trash" {
	faults='.faults | map([.cause, .text, .since]) | tojson'
	for scene in jobs owed drained; do
		clear_scene
		configure_scene
		restore "$scene"
		old=$(frozen_answer "$scene" 'tidynode status --json')

		# In one scene slurm.conf could not be read, which the ledger's proof depends on.
		assert_json_kept <(jq 'del(.ledger_is_proof)' <<<"$old") <(status .)
		assert_equal "$(status "$faults")" "$(jq --raw-output "$faults" <<<"$old")"
		assert_equal "$(status '.problems')" '[]'
	done
}

@test "an old job's records keep every field when they are written again" {
	restore jobs
	before=$(record '/run/tidynode/jobs/900[12].*.live')

	# With an invalid configuration an Epilog stores the whole job as owed, and does no more.
	configure_also 'not a configuration'
	hook_exits 0 epilog 9001 alice
	hook_exits 0 epilog 9002 bob

	for job in 9001 9002; do
		old=$(sed -n "/^id $job\$/,/^end\$/p" <<<"$before")
		assert_lines_kept "$(grep -vE '^(state live|ended_ms 0|keep_until_s 0)$' <<<"$old")" \
			"$(record "/var/lib/tidynode/owed/job.$job.*")"
	done
}

@test "old live jobs keep their folders until their Epilogs, and killed Epilogs are finished" {
	restore jobs
	for user in alice carol dave erin; do
		as "$user" n1 touch "/tmp/$user"
	done

	hook_exits 0 epilog 9002 bob
	assert_equal "$(job_folders | grep -v 9001)" /tmp/alice
	assert_lines_kept "$(frozen jobs/state | awk '/^== .*9001/ { print $NF }' | grep -v /contents)" \
		"$(job_folders)"

	# This job asked for its scratch to be kept.
	hook_exits 0 epilog 9001 alice
	assert_equal "$(job_folders | grep -v /owed/job.9001)" /scratch/alice/job_9001
}

@test "every kind of old owed cleanup is run, and scratch is kept as long as was promised" {
	restore owed
	for user in alice bob carol dave; do
		as "$user" n1 touch "/tmp/$user"
	done

	check_exits 0
	assert_equal "$(on n1 ls /tmp)" ''
	assert_equal "$(on n1 cat /proc/sys/vm/drop_caches)" 3
	assert_lines_kept $'prepare 9003 carol 2003 2003 /scratch/carol/job_9003\nreset 9004 dave 2004 2004 /scratch/dave/job_9004' \
		"$(on n1 cat /run/parts.log)"
	assert exists n1 /scratch/dave
	assert_equal "$(status '[.faults[], (.owed[] | [.kind, .job])]')" '[["job",9001]]'
	assert exists n1 /scratch/alice/job_9001

	on n1 sh -c 'sed -i "s/^keep_until_s .*/keep_until_s 1/" /var/lib/tidynode/owed/job.9001.*'
	check_exits 0
	assert_equal "$(job_folders)" ''
}

@test "the drain that Slurm made for an old hook, which could not reach it, is lifted" {
	restore owed
	drain_node 'Epilog error'

	check_exits 0
	assert is_in_service
}

@test "an old drain stands while one fault does, and is lifted when the trash and folders have gone" {
	restore_drain
	on n1 touch /run/broken-gpu

	check_exits 1
	assert_equal "$(job_folders)" ''
	assert_equal "$(status '[.faults[].cause]')" '["check.command.gpu"]'
	refute is_in_service

	on n1 rm /run/broken-gpu
	check_exits 0
	assert is_in_service
}

@test "an old resume counts towards max_resumes" {
	restore_drain
	configure_also 'drain { max_resumes = 1 }'

	wait_until on n1 sh -c 'tidynode check --json | jq --exit-status ".faults == []"'
	refute is_in_service
	assert_lines_kept "worn_out 1"$'\n'"$(frozen drained/state | grep ^resume_s)" \
		"$(record /var/lib/tidynode/drain/reason)"
}

@test "an old streak of failures goes on" {
	restore drained
	on n1 touch /run/broken-fan

	for verdict in warning fault; do
		check_exits 1
		assert_equal "$(jq --raw-output '.checks[] | select(.check == "command fan").verdict' <<<"$output")" "$verdict"
	done
}

@test "a check that an old probe is still stuck in is not started again" {
	on n1 install -D /dev/null /mnt/deaf/file
	configure_also "file '/mnt/deaf/file' { timeout = 1m  on_failure = warn }"
	pid=$(spawn root n1 sleep infinity)
	started_ms=$(($(on n1 cut -d ' ' -f 22 "/proc/$pid/stat") * 1000 / $(getconf CLK_TCK)))
	restore stuck "s/^pid .*/pid $pid/; s/^started_ms .*/started_ms $started_ms/"
	verdict='.checks[] | select(.check | startswith("file")).verdict'

	assert_equal "$(on n1 tidynode check --json | jq --raw-output "$verdict")" warning

	on n1 kill -KILL "$pid"
	wait_until not is_alive n1 "$pid"
	assert_equal "$(on n1 tidynode check --json | jq --raw-output "$verdict")" passed
}

@test "the node's name and the users who have run a job are remembered" {
	restore ordinary
	for user in alice bob carol; do
		as "$user" n1 touch "/tmp/$user"
	done

	assert_equal "$(status .node)" n1
	on n1 tidynode clean --all
	assert_equal "$(on n1 find /tmp -name alice -o -name bob -o -name carol)" /tmp/carol
}

@test "the old last valid configuration still sets a job up" {
	restore ordinary
	configure n1 <<<'not a configuration'

	hook_exits 0 prolog 9009 carol
	assert exists n1 /scratch/carol/job_9009
	assert_equal "$(hook_event n1 prolog 9009 .actions)" '["prepare"]'
}

@test "the counters go on" {
	restore ordinary

	hook_exits 0 prolog 9009 carol

	metrics=$(on n1 cat /run/tidynode.prom)
	old=$(frozen ordinary/metrics.prom | grep -v '^#')
	assert_lines_kept "$(grep -vE 'last_run|"prolog"' <<<"$old")" "$metrics"
	assert_lines_kept "$(awk '/"prolog".*"(ok|\+Inf)"/ { print $1, $2 + 1 }' <<<"$old")" "$metrics"
	assert_lines_kept "$(frozen ordinary/state | sed -n 's/^\(epilog\|check\)\.last_run_s \(.*\)/tidynode_last_run_timestamp_seconds{program="\1"} \2/p')" \
		"$metrics"
}

@test "history prints every old event whole, and names all that went" {
	cat "$FROZEN"/*/events.jsonl | jq --compact-output --slurp 'sort_by(.time)[]' >"$BATS_TEST_TMPDIR/log"
	on n1 install -d -m 700 /var/log/tidynode
	put n1 /var/log/tidynode/events.jsonl 600 <"$BATS_TEST_TMPDIR/log"

	assert_equal "$(on n1 tidynode history --json | jq --compact-output '.[]')" "$(<"$BATS_TEST_TMPDIR/log")"

	run -0 on n1 tidynode history
	assert_equal "$(jq --slurp --raw-output --arg text "$output" '
		[.[] | .items[].name // empty, .actions[], .problems[]] | group_by(.)[]
		| select(length > (first as $name | $text | split($name) | length - 1))
		| "not shown each time: \(first)"' "$BATS_TEST_TMPDIR/log")" ''
}

@test "the plugin runs the Prolog by an old requeue note" {
	job=$(queue_job dave n1 'touch "$SCRATCH/file"' --hold)
	restore jobs "/^== f .*requeued/,/^end/s/9004/$job/"

	on ctl scontrol release "$job"
	wait_for_start "$job"
	assert exists n1 "/scratch/dave/job_$job/file"
	refute exists n1 "/run/tidynode/requeued/$job"
	end_job "$job"
}

@test "an old gang's folder is read whole" {
	snapshot restore <"$FROZEN/gang/state"

	new=$(answer alice tidynode-evict --status locks --json)
	assert_json_kept "$FROZEN/gang/answers.jsonl" <(echo "$new")
	numbers='.output.members | map([.pid, .cpu_ms, .peak_memory_kib])'
	assert_equal "$(jq "$numbers" <<<"$new")" "$(jq "$numbers" "$FROZEN/gang/answers.jsonl")"
}

@test "an old count of attempts goes on, up to --max-restarts" {
	snapshot restore <"$FROZEN/gang/state"

	run -85 --separate-stderr fail_to_save
	assert_output 1
	run -124 --separate-stderr fail_to_save
	assert_output 2
}
