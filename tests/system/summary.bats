#!/usr/bin/env bats
# bats file_tags=matrix
# tidynode history --summary, on the logs of a real trial on two nodes. An ordinary user reads them
# on ctl, which has neither a log nor a configuration.

load lib/common
load lib/cleanup

readonly LOG=/var/log/tidynode/events.jsonl
readonly CHECKS="mount '/data' { when = {prolog, periodic} }  file '/absent' { on_failure = warn }"

# process_of USER CGROUP NAME: on n1 and outside any job. Prints its pid.
process_of() {
	local pid
	on n1 cp /bin/sleep "/shared/$3"
	pid=$(spawn "$1" n1 "/shared/$3" infinity)
	[[ $2 == / ]] || move_to_cgroup n1 "$pid" "$2"
	wait_until on n1 pgrep --exact "$3" >/dev/null
	echo "$pid"
}

setup_file() {
	start_cluster --nodes 'n1 n2'
	on ctl rm -r /etc/tidynode
	configure n1 <<<"$CHECKS"
	PIDS="$(process_of alice '/system.slice/system-web\x2dapp.slice/web@1.service/main' webd)"
	PIDS+=" $(process_of carol /user.slice/user-2003.slice/session-4.scope tmux)"
	PIDS+=" $(process_of dave / agent)"
	export PIDS
	as alice n1 sh -ec 'head -c 64k /dev/zero >/dev/shm/cache; mkdir /tmp/run.7; touch /tmp/run.7/a'
	as bob n2 bash -ec 'mkdir /tmp/many; touch /tmp/many/$(printf %0150d 0){1..1200}'

	for _ in 1 2; do
		# shellcheck disable=SC2046
		end_job $(start_jobs_of_everybody)
		on n1 tidynode check >/dev/null || true
		on n2 logrotate --force --state /tmp/state /etc/logrotate.d/tidynode
	done
	wait_until background_work_is_done
	on n1 cp "$LOG" /shared/n1.jsonl
	on n2 sh -c "zcat -f $LOG* | gzip >/shared/n2.jsonl.gz"
	chmod a+r "$LAB"/shared/n?.jsonl*
}

start_jobs_of_everybody() {
	local jobs job
	jobs=$(queue_job alice n1 && queue_job carol n1 && queue_job dave n1 && queue_job bob n2)
	for job in $jobs; do
		wait_for_start "$job"
	done
	echo "$jobs"
}

setup() {
	:
}

teardown() {
	show_logs
}

summary() {
	as erin ctl tidynode history --summary "$@"
}

summary_of_trial() {
	summary "$@" /shared/n1.jsonl /shared/n2.jsonl.gz
}

# by_shell clush|pdsh COMMAND [OPTION]...: as root on both nodes, with the lab in place of ssh.
by_shell() {
	local machine=$CHECKOUT/tests/lab/machine
	if [[ $1 == clush ]]; then
		clush -R exec -w 'n[1-2]' "${@:3}" "$machine run %h root sh -c '$2'" </dev/null
	else
		pdsh -R exec -w 'n[1-2]' "${@:3}" "$machine" run %h root sh -c "$2"
	fi
}

@test "one page counts each thing once, though every Epilog of a trial lists it again" {
	run summary_of_trial
	assert_success
	assert_line --index 0 --regexp '^[0-9]+ events of 2 nodes, with 8 Epilogs, from 2[0-9-]+ to 2'
	assert_line 'What would go:'
	assert_line --regexp '^files +1202 +64.0 KiB +2$'
	assert_line --regexp '^processes +3 +- +1$'
	assert_line --regexp '^alice +4 +1 +64.0 KiB +1$'
	assert_line --regexp '^bob +1201 +0 +- +1$'
	assert_line --regexp '^/dev/shm +1 +64.0 KiB +1$'
	assert_line --partial 'The log counts some things without naming them.'
	assert_line --regexp '^/tmp/run\.\* +2 +- +1$'
	assert_line --regexp '^webd +1 +1 +/system.slice/system-web.*/web@1.service/main$'
	assert_line --regexp '^n1 +7 +tidynode: mount /data: '
	assert_line --regexp '^n1 +8 +mount /data +expected '
	assert_line --regexp '^n1 +2 +file /absent +expected '
	assert [ "${#lines[@]}" -le 60 ]
}

@test "the JSON has the same figures, and the filters apply" {
	run jq --compact-output '[.nodes, .epilogs, .exact, .users[1], .checks[1].check, .drains[].node]' \
		<(summary_of_trial --json)
	assert_output '[2,8,true,{"user":"alice","uid":2001,"count":4,"processes":1,"bytes":65536,"nodes":1},"file /absent","n1"]'
	assert_equal "$(summary_of_trial --json --user bob | jq --compact-output '[.users[].user]')" '["bob"]'
}

@test "what clush and pdsh print gives the same page as the files" {
	expected=$(summary_of_trial --json | jq 'del(.problems[].text, .drains[].reason)')
	same() {
		assert_equal "$(summary --json "$@" | jq 'del(.problems[].text, .drains[].reason)')" "$expected"
	}
	by_shell clush "zcat -f $LOG*" | same -
	by_shell clush 'tidynode history --json' | same
	by_shell pdsh "zcat -f $LOG* | gzip | base64" -N -f 1 | base64 -d | same -

	run summary - < <(by_shell pdsh "zcat -f $LOG*")
	assert_success
	assert_line --partial 'as when pdsh cuts them'
	assert_line 'Passed over 2 lines that held no event.'
	assert_line --regexp '^alice +4 '
}

@test "a node's own log is read unless a file is named" {
	run on n2 tidynode history --summary </dev/null
	assert_line --index 0 --regexp ' of 1 node, with 2 Epilogs'
	run on n2 tidynode history --summary <"$LAB/shared/n1.jsonl"
	assert_line --index 0 --partial 'for standard input, give - as the file'
	run summary </dev/null
	assert_output 'No event was found.'
	run -2 on n2 tidynode history /shared/n1.jsonl
}

@test "a log that was saved on Windows reads the same, and other lines are counted" {
	run summary - < <(printf '\xef\xbb\xbf' && sed 's/$/\r/' "$LAB/shared/n1.jsonl" | head -c -2)
	assert_output "$(summary /shared/n1.jsonl)"

	run summary /shared/n1.jsonl - <<<$'n3: no such file\n\n{"time":"noon"}\nn4: {"version":1,"ti'
	assert_success
	assert_line --index 1 'Passed over 3 lines that held no event.'
}

@test "a file that cannot be read is named, and the rest is added up" {
	head -c 2000 "$LAB/shared/n2.jsonl.gz" >"$LAB/shared/cut.gz"
	touch "$LAB/shared/old.xz"
	run summary /shared/{missing,cut.gz,old.xz,n1.jsonl} /shared
	assert_failure 1
	assert_line --partial '/shared/missing: No such file'
	assert_line --partial '/shared/cut.gz: it is damaged or cut short'
	assert_line --partial '/shared/old.xz: only gzip is understood'
	assert_line --partial '/shared: Is a directory'
	assert_line --regexp '^alice +4 '

	run summary /etc/passwd
	assert_failure 1
	assert_output --partial 'no line is an event'
}

@test "names in a log stay text, on the page and in the suggested lines" {
	jq --compact-output '(.user, .node, .items[].name) += "\n\u001b[2J${x} /* é\u0027\\" |
		(.items[] | select(.cgroup) | .cgroup) = "/a\u0027}\nmode = enforce #.service"' \
		"$LAB/shared/n1.jsonl" >"$LAB/shared/odd.jsonl"

	run summary /shared/odd.jsonl
	assert_success
	refute env LC_ALL=C grep '[^ -~]' <<<"$output"
	summary --json /shared/odd.jsonl | jq --raw-output .suggested | put ctl /root/odd.conf
	run jq --compact-output '.config | [.mode, .protect_cgroups]' <(on ctl tidynode config --json /root/odd.conf)
	assert_output '["report",["/a???mode???enforce??.service"]]'
}

@test "the suggested lines load, and spare what they name" {
	read -r service login agent <<<"$PIDS"
	suggested=$(summary_of_trial | sed '1,/^To spare/d')
	assert_equal "$(grep -v '^$' <<<"$suggested")" "$(
		cat <<-'EOF'
			protect_cgroups += {'/system.slice/system-web?x2dapp.slice/web@*'}  # webd of alice, on 1 node
			#logins = keep  # tmux of carol is in a login session, on 1 node
			#exempt_users += {2004}  # agent of dave outlives one job after another, on 1 node
		EOF
	)"
	epilogs() {
		for user in alice carol dave; do
			run_hook n1 epilog $((UNKNOWN_JOB + $(uid_of "$user"))) "$user"
		done
	}
	configure n1 <<<'mode = enforce'

	configure_also "${suggested//$'\n#'/$'\n'}"
	epilogs
	for pid in $PIDS; do
		assert is_alive n1 "$pid"
	done

	configure_also "$suggested"
	epilogs
	assert is_alive n1 "$service"
	refute is_alive n1 "$login"
	refute is_alive n1 "$agent"
	run on n1 tidynode history --summary </dev/null
	assert_line 'What went or would go:'
	assert_line --regexp '^processes +3 '
}
