#!/usr/bin/env bats
# bats file_tags=host,forky
# tidynode status and tidynode clean.

load lib/common
load lib/cleanup

setup_file() {
	start_cluster --nodes n1
}

# status_of JQ_FILTER
status_of() {
	on n1 tidynode status --json | jq --compact-output --raw-output "$1"
}

@test "status shows each job and how it is known" {
	running=$(start_job alice n1)
	run_hook n1 prolog "$UNKNOWN_JOB" bob

	run on n1 tidynode status
	assert_success
	assert_line --regexp "^ *$running +alice +live +record, cgroup, step daemon$"
	assert_line --regexp "^ *$UNKNOWN_JOB +bob +live +record$"
	assert_line 'Owed: none'
	refute_output --partial $'\e'

	on n1 rm -r /run/tidynode
	assert_equal "$(status_of '.jobs[].known_by')" '["cgroup","step daemon"]'
}

@test "status shows faults, what is owed and the trash" {
	configure_also "action 'broken' { after = job  run = {'/bin/false'} }"
	run_hook n1 prolog "$UNKNOWN_JOB" alice
	on n1 sh -ec "cd /scratch/alice/job_$UNKNOWN_JOB; touch stuck; chattr +i stuck"
	run -1 run_hook n1 epilog "$UNKNOWN_JOB" alice
	wait_until background_work_is_done

	run on n1 tidynode status
	on n1 find /scratch -name stuck -exec chattr -i {} +
	resume_node n1
	assert_line --regexp "s  action broken after job $UNKNOWN_JOB exited with 1$"
	assert_line --regexp "^action +$UNKNOWN_JOB +alice +action broken"
	assert_line --regexp '^ +1 +/scratch/.tidynode-trash$'
}

@test "a dry run lists what would go and why the rest stays, and a real run removes just that" {
	leave_mess alice work
	leave_mess bob bystander
	as alice n1 touch /tmp/krb5cc_2001 $'/tmp/two\nlines'

	run on n1 tidynode clean --dry-run --user alice
	assert_success
	assert_line --regexp '^go +process +2001 +[0-9]+ sleep$'
	assert_line --regexp '^go +segment +2001 +[0-9]+$'
	assert_line --regexp '^go +file +2001 +/tmp/work.folder/inner/.hidden$'
	assert_line --regexp '^go +file +2001 +/tmp/two\\nlines$'
	assert_line --regexp '^stay +file +2001 +/tmp/krb5cc_2001: matches keep$'
	assert_line --regexp "^stay +file +2002 +/tmp/bystander.file: another user's$"
	assert_mess intact work
	refute exists n1 /var/log/tidynode/events.jsonl

	listed=$(on n1 tidynode clean --dry-run --user alice --json |
		jq '[.items[] | select(.outcome == "removed")] | sort')
	removed=$(on n1 tidynode clean --user 2001 --json | jq '.events[0].items | sort')
	assert_equal "$removed" "$listed"
	assert_mess gone work
	assert_mess intact bystander
	assert_equal "$(last_event n1 .program)" clean
}

@test "clean leaves a live job and its owner alone" {
	job=$(start_job alice n1)
	leave_mess alice work "/scratch/alice/job_$job"

	run -1 on n1 tidynode clean --job "$job"
	assert_output --partial "job $job is still on the node"
	run -0 on n1 tidynode clean --user alice
	assert_output --partial "job $job is still on the node"
	assert_mess intact work "/scratch/alice/job_$job"
}

@test "clean --job does the Epilog that never ran" {
	scratch=/scratch/alice/job_$UNKNOWN_JOB
	run_hook n1 prolog "$UNKNOWN_JOB" alice
	leave_mess alice work "$scratch"

	run -0 on n1 tidynode clean --dry-run --job "$UNKNOWN_JOB"
	assert_line --regexp "^go +file +2001 +$scratch/work.file$"
	assert_line --regexp '^go +file +2001 +/tmp/work.file$'
	assert_mess intact work "$scratch"
	assert_equal "$(status_of '.jobs[].state')" live

	run -0 on n1 tidynode clean --job "$UNKNOWN_JOB"
	assert_mess gone work "$scratch"
	assert_equal "$(status_of '.jobs + .owed')" '[]'
}

@test "clean --job leaves alone a run that began while it waited for the job's lock" {
	configure_also "action 'slow' { after = job  run = {'/usr/local/bin/gate'}  timeout = 45s }"
	run_hook n1 prolog "$UNKNOWN_JOB" alice
	spawn root n1 hook epilog "$UNKNOWN_JOB" alice
	wait_until exists n1 /shared/gate.reached
	cleaner=$(spawn root n1 tidynode clean --job "$UNKNOWN_JOB")
	wait_until on n1 grep -- "-> POSIX .* $cleaner " /proc/locks
	prolog=$(spawn root n1 hook prolog "$UNKNOWN_JOB" alice SLURM_JOB_RESTART_COUNT=1)
	wait_until on n1 grep -- "-> POSIX .* $prolog " /proc/locks

	on n1 touch /shared/gate.open
	wait_until background_work_is_done

	assert_regex "$(status_of '.jobs[].state')" live
	assert exists n1 "/scratch/alice/job_$UNKNOWN_JOB"
}

@test "in report mode clean only lists, and finds a job's owner in the event log" {
	configure_also 'mode = report'
	leave_mess alice work
	job=$(run_job alice n1 true)

	run -0 on n1 tidynode clean --job "$job"
	assert_output --partial 'this is a dry run'
	assert_mess intact work

	configure_also
	run -0 on n1 tidynode clean --job "$job"
	assert_mess gone work
}

@test "clean --all takes every user who has run a job here, and nobody else" {
	run_job alice n1 true
	run_job bob n1 true
	for user in alice bob carol; do
		leave_mess "$user" "$user"
	done

	run -0 on n1 tidynode clean --all
	assert_mess gone alice
	assert_mess gone bob
	assert_mess intact carol
}

@test "clean shows progress on a terminal" {
	fill alice /tmp/many
	run -0 on n1 python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' \
		env TERM=xterm slowly tidynode clean --user alice </dev/null
	assert_output --regexp 'so far: 0 processes, [1-9][0-9]* files'
}

@test "clean refuses what it cannot do, and says why" {
	leave_mess alice work

	run -2 on n1 tidynode clean
	assert_output --partial 'give one of --job, --user and --all'
	run -2 on n1 tidynode clean --all --user alice
	run -1 on n1 tidynode clean --job 77777
	assert_output --partial 'job 77777 is not on record'
	run -1 as alice n1 /usr/local/sbin/tidynode clean --user alice
	assert_output --partial 'only root'
	configure_also 'mod = report'
	run -1 on n1 tidynode clean --user alice
	assert_output --partial 'test.conf:1:'
	assert_mess intact work
}
