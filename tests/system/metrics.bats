#!/usr/bin/env bats
# bats file_tags=host
# The metrics file, as the hooks write it, and the alert rules.

load lib/common
load lib/cleanup

readonly METRICS=/scratch/metrics/tidynode.prom

setup_file() {
	start_cluster --nodes n1
}

# count_in FOLDER: ask for metrics there.
count_in() {
	configure_also "metrics { file = '$1/${METRICS##*/}' }"
}

start_counting() {
	on n1 mkdir "${METRICS%/*}"
	count_in "${METRICS%/*}"
}

# metric SERIES: without the tidynode_ before it.
metric() {
	awk -v series="tidynode_$1" '$1 == series { print $2 }' "$LAB/n1$METRICS"
}

@test "a job's cleanup is counted, in a file that passes promtool and names nobody" {
	start_counting
	run_job alice n1 'touch /tmp/{1..3} /scratch/alice/job_$SLURM_JOB_ID/file'
	wait_until background_work_is_done

	promtool check metrics <"$LAB/n1$METRICS"
	assert_equal "$(metric 'runs_total{program="prolog",result="ok"}')" 1
	assert_equal "$(metric 'run_duration_seconds_count{program="epilog"}')" 1
	assert [ "$(metric 'removed_total{mode="enforce",kind="files"}')" -ge 3 ]
	for gauge in config_valid=1 enforcing=1 faults=0 owed_cleanups=0 trash_entries=0; do
		assert_equal "$(metric "${gauge%=*}")" "${gauge#*=}"
	done
	refute grep -E 'alice|[{,](job|user|uid)=' "$LAB/n1$METRICS"
	assert_equal "$(on n1 find "${METRICS%/*}" -type f -printf '%m %p')" "644 $METRICS"
}

@test "an invalid configuration shows, with the cleanup that it leaves owed" {
	start_counting
	job=$(start_job alice n1)
	put n1 /etc/tidynode/conf.d/typo.conf <<<'mdoe = enforce'
	end_job "$job"

	assert_equal "$(metric config_valid)" 0
	assert_equal "$(metric owed_cleanups)" 1
}

@test "a fault shows, and so does a check that has nothing to say" {
	start_counting
	on n1 tidynode check
	assert_equal "$(metric 'runs_total{program="check",result="ok"}')" 1

	put n1 /etc/tidynode/conf.d/check.conf <<<"file '/scratch/sound' { failures = 1 }"
	refute on n1 tidynode check
	assert_equal "$(metric faults)" 1
	on n1 touch /scratch/sound
	on n1 tidynode check
	assert_equal "$(metric faults)" 0
}

@test "each check shows, also one that only warns, and so do its repairs" {
	start_counting
	put n1 /etc/tidynode/conf.d/check.conf <<-'EOF'
		file '/scratch/a"b\c' { on_failure = warn }
		file /scratch/made { repair = {/bin/touch, /scratch/made} }
		cpus { nodes = n2 }
		cpus { when = {prolog} }
	EOF
	refute on n1 tidynode check

	promtool check metrics <"$LAB/n1$METRICS"
	run grep -E '^tidynode_check_(failed|repairs)' "$LAB/n1$METRICS"
	assert_output - <<-'EOF'
		tidynode_check_failed{check="file /scratch/a\"b\\c",on_failure="warn"} 1
		tidynode_check_failed{check="file /scratch/made",on_failure="drain"} 0
		tidynode_check_repairs_total{check="file /scratch/made",on_failure="drain"} 1
	EOF
	run_hook n1 prolog 9001 alice
	run_hook n1 epilog 9001 alice
	assert_equal "$(metric 'check_failed{check="cpus",on_failure="drain"}')" 0
}

@test "the trash is counted, and left out while its file system hangs" {
	start_counting
	put n1 /etc/tidynode/conf.d/disk.conf <<<"scratch { path = '/scratch/disk/%j' }"
	run_job alice n1 'touch /scratch/disk/$SLURM_JOB_ID/file'
	wait_until background_work_is_done
	on n1 rm /etc/tidynode/conf.d/disk.conf

	on n1 sh -ec 'cd "$(find /scratch -name .tidynode-trash)"; mkdir 1.1 2.1'
	run_hook n1 prolog "$UNKNOWN_JOB" alice
	assert_equal "$(metric trash_entries)" 2

	server=$(on n1 stuck-mount /scratch/disk)
	run_hook n1 prolog $((UNKNOWN_JOB + 1)) alice
	on n1 kill "$server"
	assert_equal "$(metric trash_entries)" ''
	assert_equal "$(metric 'runs_total{program="prolog",result="ok"}')" 3
}

@test "128 hooks at once are all counted, and the file ends up with them all" {
	start_counting
	# shellcheck disable=SC2016
	on n1 bash -c 'for job in {9100..9227}; do hook epilog "$job" root & done; wait'

	assert_equal "$(metric 'run_duration_seconds_count{program="epilog"}')" 128
}

@test "damaged counters start again" {
	start_counting
	run_hook n1 epilog "$UNKNOWN_JOB" alice
	on n1 truncate -s 25 /var/lib/tidynode/counters
	run_hook n1 epilog "$UNKNOWN_JOB" alice

	assert_equal "$(metric 'run_duration_seconds_count{program="epilog"}')" 1
}

@test "a metrics folder that is missing, full or dead fails no hook" {
	on n1 sh -ec 'mkdir /scratch/full /scratch/dead; mount -t tmpfs -o size=4k full /scratch/full
		head -c 4k /dev/zero >/scratch/full/filler'
	server=$(on n1 stuck-mount /scratch/dead)

	for folder in missing full dead; do
		count_in "/scratch/$folder"
		as alice n1 touch /tmp/file
		run_hook n1 epilog "$UNKNOWN_JOB" alice
		refute exists n1 /tmp/file
	done
	on n1 kill "$server"
	assert_equal "$(on n1 ls -A /scratch/full)" filler
	wait_until eval "syslog n1 | grep 'metrics.*No space left'"
}

@test "a log folder that is full, or cannot be made, fails no hook" {
	for spoil in 'mount -t tmpfs -o size=4k,mode=700 full tidynode; head -c 4k /dev/zero >tidynode/x' \
		'umount tidynode; rm -r tidynode; touch tidynode'; do
		on n1 sh -ec "cd /var/log; mkdir -p tidynode; $spoil"
		as alice n1 touch /tmp/file
		run_hook n1 epilog "$UNKNOWN_JOB" alice
		refute exists n1 /tmp/file
	done
}

@test "the alert rules pass promtool, fire when they should and use only metrics that exist" {
	promtool check rules "$CHECKOUT/conf/prometheus-alerts.yml"
	promtool test rules "$CHECKOUT/tests/system/alerts.yml"

	start_counting
	put n1 /etc/tidynode/conf.d/check.conf <<<'cpus { when = {epilog}  repair = /bin/true }'
	run_hook n1 epilog "$UNKNOWN_JOB" alice
	grep -oE 'tidynode_[a-z_]+' "$CHECKOUT/conf/prometheus-alerts.yml" | while read -r name; do
		assert grep -q "^${name}[ {]" "$LAB/n1$METRICS"
	done
	awk '$2 == "TYPE" { print $3 }' "$LAB/n1$METRICS" | while read -r name; do
		assert grep -qw "$name" "$CHECKOUT/man/tidynode.8"
	done
}
