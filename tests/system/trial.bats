#!/usr/bin/env bats
# bats file_tags=host,forky
# A trial in report mode tells the truth about what enforcing will do.

load lib/common
load lib/cleanup

setup_file() {
	start_cluster --nodes n1
}

# Everything on the node that is alice's or bob's, as history names it.
inventory() {
	on n1 bash -e <<-'EOF' | sort
		pgrep --uid alice,bob --runstates D,R,S,T | sed 's/^/process /'
		find /tmp /var/tmp /dev/shm -mindepth 1 \( -user alice -o -user bob \) \
			\( -type d -printf 'folder %p\n' -o -printf 'file %p\n' \)
		find /dev/mqueue -type f -printf 'ipc %f\n'
		awk 'FNR > 1 { print "ipc " $2 }' /proc/sysvipc/{shm,sem,msg}
	EOF
}

# listed_for JOB
listed_for() {
	on n1 tidynode history --job "$1" --json | jq --raw-output '.[].items[]? |
		(if .kind | IN("process", "file", "folder") then .kind else "ipc" end) as $kind |
		(.id // .name | tostring | if $kind == "ipc" then ltrimstr("/") else . end) as $name |
		"\($kind) \($name)"' | sort
}

@test "history lists in report mode exactly what enforce then removes" {
	leave_mess bob other
	leave_mess alice trial
	as alice n1 sh -ec 'touch /tmp/krb5cc_2001; mkdir -m 777 /tmp/shared; touch /tmp/shared/hers'
	as bob n1 touch /tmp/shared/his
	before=$(inventory)

	configure n1 <<<'mode = report'
	trial=$(run_job alice n1 true)
	assert_equal "$(inventory)" "$before"

	configure n1 <<<'mode = enforce'
	real=$(run_job alice n1 true)
	gone=$(comm -23 - <(inventory) <<<"$before")

	assert_mess gone trial
	assert_equal "$(listed_for "$trial")" "$gone"
	assert_equal "$(listed_for "$real")" "$gone"
	run on n1 tidynode history --user alice --since 1h
	assert_line --regexp " $trial +alice +epilog +would kill +process [0-9]+ \(sleep\)$"
	assert_line --regexp " $real +alice +epilog +killed +process [0-9]+ \(sleep\)$"
}
