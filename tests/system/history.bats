#!/usr/bin/env bats
# bats file_tags=host
# tidynode history, on logs that the test writes. trial.bats has it on those of real jobs.

load lib/common

readonly LOG=/var/log/tidynode/events.jsonl

setup_file() {
	start_machine solo
}

setup() {
	on solo rm -rf "${LOG%/*}"
}

# event JOB [DATE [JQ_CHANGE]]: an Epilog of alice's that killed one process.
event() {
	jq --null-input --compact-output --argjson job "$1" \
		--arg time "$(date --utc --date "${2:-now}" +%FT%T.000Z)" '
		{ version: 1, time: $time, program: "epilog", mode: "enforce", job: $job, uid: 2001,
		  user: "alice", items_complete: true,
		  items: [{ kind: "process", outcome: "removed", uid: 2001, id: 4411, name: "a.out" }] }
		| '"${3:-.}"
}

# jobs_in [OPTION]...
jobs_in() {
	on solo tidynode history --json "$@" | jq --compact-output 'map(.job)'
}

@test "each thing that was done is a row of an aligned table, in local time" {
	{
		event 812 '2026-03-01 12:00 UTC' '.scopes.user = { result: "owed", why: "no answer" }'
		event 9 '2026-03-01 12:01 UTC' '.mode = "report" | .problems = ["oh\u001b[2J"]'
		event 10 '2026-03-01 12:02 UTC' '.items = [] | .program = "prolog"'
		event 10 '2026-03-01 12:03 UTC' '.items = []'
		event 11 '2026-03-01 12:04 UTC' '.items_complete = false | .removed.processes = 1500'
	} | put solo "$LOG"

	run on solo env TZ=EAST-2 tidynode history
	assert_output - <<-EOF
		TIME                 JOB  USER   BY      ACTION      WHAT
		2026-03-01 14:00:00  812  alice  epilog  killed      process 4411 (a.out)
		2026-03-01 14:00:00  812  alice  epilog  owed        user scope: no answer
		2026-03-01 14:01:00    9  alice  epilog  would kill  process 4411 (a.out)
		2026-03-01 14:01:00    9  alice  epilog  noted       oh?[2J
		2026-03-01 14:03:00   10  alice  epilog  removed     nothing
		2026-03-01 14:04:00   11  alice  epilog  killed      process 4411 (a.out)
		2026-03-01 14:04:00   11  alice  epilog  removed     1499 more processes, not named in the log
	EOF
}

@test "events are picked by job, user and age" {
	{
		event 44 '3 days ago'
		event 441 '2 hours ago' '.uid = 2002 | .items[0].uid = 2002 | .items[0].id = 2001'
		event 4411
	} | put solo "$LOG"

	assert_equal "$(jobs_in --job 441)" '[441]'
	assert_equal "$(jobs_in --user alice)" '[44,4411]'
	assert_equal "$(jobs_in --user 2002)" '[441]'
	assert_equal "$(jobs_in --since '1 day')" '[441,4411]'
	assert_equal "$(jobs_in --since 1d --user alice --job 44)" '[]'
	run on solo tidynode history --job 5
	assert_success
	assert_output --regexp '^Nothing was found in the event log, which begins on [0-9-]{10}\.$'
}

@test "a user's files that went by age are theirs, and nobody else's" {
	event 0 now 'del(.job, .uid, .user) | .program = "age" | .items =
		[2001, 2002 | { kind: "file", outcome: "removed", uid: ., name: "/tmp/\(.)" }]' |
		put solo "$LOG"

	run on solo tidynode history --user bob
	assert_line --index 1 --regexp ' - +2002 +age +removed +file /tmp/2002$'
	refute_output --partial /tmp/2001
}

@test "rotated logs are read in the order of time, whatever their names" {
	event 1 '6 days ago' | gzip | put solo "$LOG-20260101.gz"
	event 2 '5 days ago' | put solo "$LOG-20260108"
	event 3 '4 days ago' | gzip | put solo "$LOG.10.gz"
	event 4 '3 days ago' | put solo "$LOG.2"
	on solo gzip --keep "$LOG.2" # as while it is being compressed
	event 5 | put solo "$LOG"
	event 6 | put solo "$LOG.bak"

	assert_equal "$(jobs_in)" '[1,2,3,4,5]'
}

@test "torn lines are skipped and counted" {
	{
		event 1
		event 2 | head -c 50
		printf '\n\n\0\0\0{"time":\n[]\n'
		head -c 5M /dev/zero | tr '\0' x
		echo
		event 3 | tr -d '\n'
	} | put solo "$LOG"

	assert_equal "$(jobs_in)" '[1,3]'
	run on solo tidynode history
	assert_success
	assert_line --partial 'skipped 4 damaged lines in events.jsonl'
}

@test "a log that cannot be read is an error, and the rest is shown" {
	event 3 | put solo "$LOG"
	event 2 | gzip | head -c 40 | put solo "$LOG.1.gz"
	put solo "$LOG.2.xz" </dev/null

	run on solo tidynode history
	assert_failure 1
	assert_line --partial "$LOG.1.gz: it is damaged or cut short"
	assert_line --partial "$LOG.2.xz: only gzip is understood"
	assert_line --regexp ' 3 +alice '

	on solo chmod 700 "${LOG%/*}"
	run as alice solo tidynode history
	assert_failure 1
	assert_output --partial 'only root can'
}

@test "the shipped logrotate rules lose no event" {
	put solo /etc/tidynode.logrotate <"$CHECKOUT/conf/tidynode.logrotate"
	for job in 1 2 3; do
		event "$job" "$((9 - job)) days ago" | put solo "$LOG" 600
		on solo logrotate --force --state /tmp/logrotate.state /etc/tidynode.logrotate
	done

	assert exists solo "$LOG.3.gz"
	assert_equal "$(jobs_in)" '[1,2,3]'
}
