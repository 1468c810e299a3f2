#!/usr/bin/env bats
# bats file_tags=host
# Several scratch folders, users' folders, size limits and disks, and the actions that use them.
# Project quotas are in checks-disks.bats.

load lib/common
load lib/plugin

USERS_FOLDER="scratch 'enroot' { path = '/run/enroot/user-%U'  per = user  variables = {RUNTIME} }"

setup_file() {
	start_plugin_cluster n1
}

setup() {
	configure_nodes
	runtime=/run/enroot/user-$(uid_of alice)
}

teardown() {
	leave_nodes_idle
}

prolog() {
	run_hook n1 prolog "$1" "${2:-alice}" "${@:3}"
}

epilog() {
	run_hook n1 epilog "$1" "${2:-alice}"
}

mounts() {
	on n1 findmnt --list --noheadings --output TARGET --source tidynode || true
}

nothing_is_owed() {
	on n1 tidynode check >/dev/null
	[[ -z $(on n1 find /var/lib/tidynode -path '*/owed/*' -o -path '*/folders/*') ]]
}

# bats test_tags=forky,debian13
@test "a job has each folder in its variables, and its user's cache outlasts it" {
	configure_nodes "$USERS_FOLDER" \
		"scratch 'data' { path = '/tmp/enroot-data/user-%U'  per = user  variables = {DATA} }" \
		"scratch 'cache' { path = '/var/lib/enroot-cache/%u'  per = user  remove = no  variables = {CACHE} }" \
		"scratch 'memory' { path = '/dev/shm/%u.%j'  variables = {MEMORY, TMPDIR} }"

	run -0 alone sh -ec 'for folder in "$SCRATCH" "$RUNTIME" "$DATA" "$CACHE" "$MEMORY"; do
		touch "$folder/file"; stat -c "%U %a %n" "$folder"; done; test "$TMPDIR" = "$MEMORY"'
	wait_until queue_is_empty

	assert_equal "${#lines[@]}" 5
	assert_line "alice 700 $runtime"
	for line in "${lines[@]}"; do
		assert_regex "$line" '^alice 700 /'
		[[ $line == *cache* ]] || refute exists n1 "${line##* }"
	done
	assert exists n1 /var/lib/enroot-cache/alice/file
}

@test "a user's folder lasts from their first job to their last, whatever is configured by then" {
	configure_nodes "${USERS_FOLDER%\}} size = 1M }" \
		"action 'seed' { before = user  run = {'/bin/sh', '-c', 'touch \$TIDYNODE_SCRATCH_ENROOT/seed'} }"
	on n1 install -d -m 1777 /run/enroot
	prolog 9001
	prolog 9002
	prolog 9003 bob
	assert_equal "$(mounts | grep -c "$runtime")" 1
	configure_nodes
	prolog 9004

	epilog 9001
	epilog 9002
	assert exists n1 "$runtime/seed"
	epilog 9004
	refute exists n1 "$runtime"
	assert exists n1 "/run/enroot/user-$(uid_of bob)/seed"

	epilog 9003 bob
	assert_equal "$(mounts)" ''
	assert nothing_is_owed
}

@test "a new size hides nothing that a running job has in its user's folder" {
	configure_nodes "$USERS_FOLDER"
	prolog 9001
	as alice n1 touch "$runtime/in-use"
	configure_nodes "${USERS_FOLDER%\}} size = 1M }"

	prolog 9002

	assert exists n1 "$runtime/in-use"
	epilog 9001
	epilog 9002
}

@test "after a reboot, a check removes the folders of a job that was running and of its user" {
	configure_nodes "scratch 'own' { path = '/local/%u'  per = user }" \
		"scratch 'more' { path = '/local/job_%j'  tmpfs = yes  size = 1M }"
	prolog 9001
	as alice n1 touch /local/alice/file /local/job_9001/file
	on n1 sh -ec 'umount /run/tidynode/ipc/.tidynode-job-*; rm -r /run/tidynode'
	configure_nodes

	wait_until nothing_is_owed

	refute exists n1 /local/alice
	refute exists n1 /local/job_9001
}

@test "a user's folder goes although the Prolog that made it was killed" {
	configure_nodes "$USERS_FOLDER" "action 'kill' { before = user  run = {'/bin/sh', '-c', 'kill -KILL \$PPID'} }"
	run -137 prolog 9001
	assert exists n1 "$runtime"
	configure_nodes

	wait_until nothing_is_owed

	refute exists n1 "$runtime"
}

@test "remove = no saves a folder that was made to be removed" {
	configure_nodes "scratch 'own' { path = '/local/own/%u'  per = user }"
	prolog 9001
	configure_nodes "scratch 'own' { path = '/local/own/%u'  per = user  remove = no }"

	epilog 9001

	assert exists n1 /local/own/alice
	assert nothing_is_owed
}

@test "a folder with remove = no stays as its user or the site has it, also in a swept folder" {
	configure_nodes "scratch 'own' { path = '/local/lasting/%u'  per = user  remove = no }" \
		"scratch 'cache' { path = '/var/tmp/cache-%u'  per = user  remove = no }"
	on n1 install -d -m 750 -o alice /local/lasting/alice
	on n1 ln -s /elsewhere/bob /local/lasting/bob
	prolog 9001
	prolog 9002 bob
	as alice n1 touch /var/tmp/cache-alice/layer /var/tmp/other

	epilog 9001
	epilog 9002 bob

	assert_equal "$(on n1 sh -c 'cd /local/lasting && stat -c "%n %a" *' | xargs)" 'alice 750 bob 777'
	assert_equal "$(on n1 find /var/tmp -type f)" /var/tmp/cache-alice/layer
	on n1 rm -r /var/tmp/cache-{alice,bob}
}

@test "report mode shows that a user's folder that is there already would go" {
	configure_nodes "scratch 'own' { path = '/local/old/%u'  per = user }" 'mode = report'
	on n1 install -d -o alice /local/old/alice
	as alice n1 touch /local/old/alice/thesis

	prolog 9001
	epilog 9001

	assert_regex "$(hook_event n1 epilog 9001 .items)" /local/old/alice
	assert exists n1 /local/old/alice/thesis
}

@test "report mode makes no folder, and a dry run and an exempt user's last job remove none" {
	configure_nodes "$USERS_FOLDER" 'mode = report'
	prolog 9001
	refute exists n1 "$runtime"
	epilog 9001

	configure_nodes "$USERS_FOLDER" 'exempt_users = {alice}'
	prolog 9002
	epilog 9002
	configure_nodes "$USERS_FOLDER"
	run -0 on n1 tidynode clean --dry-run --user alice
	assert_output --partial "$runtime"
	assert exists n1 "$runtime"

	on n1 tidynode clean --user alice
	refute exists n1 "$runtime"
}

@test "a user's folder cannot be a home folder" {
	on n1 useradd --no-create-home --home-dir /data/zoe --uid 2999 zoe
	configure_nodes "scratch 'own' { path = '/data/%u'  per = user }"
	run ! on n1 tidynode config
	assert_output --partial '/data/zoe is the home folder of zoe'
}

@test "--keep-scratch keeps only the folders with a max_keep, and the user's folder around them" {
	configure_nodes 'scratch { max_keep = 1h }' "scratch 'own' { path = '/scratch/%u'  per = user }" \
		"scratch 'memory' { path = '/dev/shm/job_%j'  size = 1M }"
	prolog 9001 alice SPANK_TIDYNODE_KEEP_SCRATCH_MS=3600000
	as alice n1 touch /scratch/alice/job_9001.n1/result
	epilog 9001
	refute exists n1 /dev/shm/job_9001
	assert exists n1 /scratch/alice/job_9001.n1/result

	prolog 9001 alice SLURM_JOB_RESTART_COUNT=1
	assert exists n1 /scratch/alice/job_9001.n1/result
	epilog 9001
	refute exists n1 /scratch/alice
	assert nothing_is_owed
}

# bats test_tags=forky,debian13
@test "a job that fills its folders fails alone, and their memory comes back" {
	configure_nodes 'scratch { tmpfs = yes  size = 1M }' \
		"private '/tmp' { tmpfs = yes  size = 1M }" "private '/dev/shm' { size = 1M }"
	other=$(start_job alice n1 '')
	job=$(start_job alice n1 'for folder in "$SCRATCH" /tmp /dev/shm; do
		if head -c 2M /dev/zero >"$folder/big"; then exit 1; fi; done')

	assert_equal "$(job_output alice "$job" | grep -c 'No space left')" 3
	step "$other" sh -ec 'head -c 900K /dev/zero | tee "$SCRATCH/a" /tmp/a >/dev/shm/a'
	assert_equal "$(step "$job" stat -c '%a %U' /tmp)" '1777 root'

	# Each job's mount namespace has a copy of the mounts that were there when it began.
	third=$(start_job bob n1 '')
	end_job "$job" "$other"
	refute on n1 sh -c "grep -hE 'job[-_]($job|$other)\..* tidynode ' /proc/[0-9]*/mountinfo"
	end_job "$third"
	assert_equal "$(mounts)" ''
}

# bats test_tags=forky,debian13
@test "the limit follows --tmp, up to max_size" {
	configure_nodes 'scratch { tmpfs = yes  size = 2M  max_size = 8M }' \
		"private '/tmp' { tmpfs = yes  max_size = 6M }"
	sizes() { alone "$@" sh -c 'df --output=size -BM "$SCRATCH" /tmp' | tail -n 2 | xargs; }

	assert_equal "$(sizes)" '2M 6M'
	assert_equal "$(sizes --tmp 5M)" '5M 5M'
	assert_equal "$(sizes --tmp 20M)" '8M 6M'

	prolog 9001
	assert_regex "$(on n1 df --output=size -BM /scratch/alice/job_9001.n1)" ' 8M$'
	assert_regex "$(hook_event n1 prolog 9001 .problems)" 'gets max_size, since its --tmp is unknown'
	epilog 9001
}

# bats test_tags=forky
@test "private folders can lie on another disk" {
	on n1 mount --mkdir -t tmpfs -o mode=755 disk /nvme
	configure_nodes "private '/tmp' { location = '/nvme/jobs'  mount_point = '/nvme' }" \
		"private '/var/tmp' { location = '/nvme/jobs' }"

	job=$(start_job alice n1 'touch /tmp/one /var/tmp/two')

	assert_equal "$(step "$job" sh -c 'echo /tmp/* /var/tmp/*')" '/tmp/one /var/tmp/two'
	assert_equal "$(on n1 find /nvme -type f | wc -l)" 2
	assert_equal "$(holder "$job" /tmp)" ''
	end_job "$job"
	is_empty() { [[ -z $(on n1 find /nvme -type f -o -name '.tidynode-job-*') ]]; }
	wait_until is_empty
	wait_until on n1 umount /nvme
}

@test "a disk that is not mounted drains the node until it is, and gets no folder in its place" {
	on n1 mkdir -p /nvme
	for section in "scratch { path = '/nvme/%j'" "scratch 'own' { path = '/nvme/%u'  per = user" \
		"private '/tmp' { location = '/nvme/jobs'"; do
		configure_nodes "$section  mount_point = '/nvme' }" 'drain { max_resumes = 9 }' \
			"action 'needs-folders' { before = cleanup  run = {'/bin/false'} }"
		run on n1 tidynode doctor
		assert_output --partial '/nvme is not mounted'

		run ! prolog 9001
		epilog 9001
		run on n1 tidynode check
		assert_regex "$(node_reason n1)" '/nvme is not mounted'
		assert_equal "$(on n1 ls -A /nvme)" ''

		on n1 mount -t tmpfs -o mode=755 disk /nvme
		wait_until nothing_is_owed
		wait_until -t 10 node_is n1 idle
		assert_equal "$(on n1 find /nvme -mindepth 1 ! -name jobs ! -name .tidynode-trash)" ''
		wait_until on n1 umount /nvme
	done
}

@test "a cleanup waits for its disk to be mounted again" {
	on n1 sh -ec 'mkdir -p /disk /nvme; mount --bind /disk /nvme'
	configure_nodes "scratch { path = '/nvme/%j'  mount_point = '/nvme' }"
	prolog 9001
	on n1 umount /nvme

	epilog 9001
	assert_regex "$(hook_event n1 epilog 9001 .scopes.job.why)" 'the disk is not mounted'

	on n1 mount --bind /disk /nvme
	assert nothing_is_owed
	refute exists n1 /disk/9001
	on n1 umount /nvme
}

@test "so does an action before cleanup, which would find nothing to copy" {
	on n1 sh -ec 'mkdir -p /disk /nvme; mount --bind /disk /nvme'
	configure_nodes "scratch { path = '/nvme/%j'  mount_point = '/nvme' }" 'drain { max_resumes = 9 }' \
		"action 'copy' { before = cleanup  run = {'/bin/sh', '-c', 'cp \$TIDYNODE_SCRATCH/* /root; true'} }"
	prolog 9001
	as alice n1 touch /nvme/9001/result
	on n1 umount /nvme

	run ! epilog 9001
	assert_regex "$(node_reason n1)" 'a disk of the job is not mounted'

	on n1 mount --bind /disk /nvme
	wait_until nothing_is_owed
	assert exists n1 /root/result
	wait_until on n1 umount /nvme
}

@test "an action before cleanup sees the folders, which stay until it has worked" {
	put n1 /root/copy-out 755 <<-'EOF'
		#!/bin/sh
		echo "$SLURM_SCRIPT_CONTEXT" >>/root/tries
		cat "$TIDYNODE_SCRATCH/a" "$TIDYNODE_SCRATCH_IN_TMP/b" "$TIDYNODE_PRIVATE_VAR_TMP/c" >/root/out/all
	EOF
	configure_nodes "scratch 'in-tmp' { path = '/tmp/job_%j'  variables = {OTHER} }" \
		"action 'copy' { before = cleanup  run = {'/root/copy-out'} }" 'drain { max_resumes = 9 }' \
		"action 'after' { after = job  run = {'/bin/sh', '-c', 'echo once >>/root/after'} }"

	job=$(run_job alice n1 'echo 1 >"$SCRATCH/a"; echo 2 >"$OTHER/b"; echo 3 >/var/tmp/c')
	assert_regex "$(node_reason n1)" "action copy before the cleanup of job $job exited"
	run ! on n1 tidynode check

	on n1 mkdir /root/out
	wait_until nothing_is_owed
	assert_equal "$(on n1 cat /root/out/all /root/after | xargs)" '1 2 3 once'
	assert_equal "$(on n1 uniq /root/tries)" epilog_slurmd
	refute exists n1 "/tmp/job_$job"
	assert_equal "$(holder "$job" /var/tmp)" ''
}

@test "after a reboot it sees the folder of each job, although the first job's cleanup finds the user absent" {
	configure_nodes "scratch 'own' { path = '/scratch/%u'  per = user }" \
		"scratch 'in-tmp' { path = '/tmp/job_%j' }" \
		"action 'copy' { before = cleanup  run = {'/bin/sh', '-c', 'cp \$TIDYNODE_SCRATCH/* \$TIDYNODE_SCRATCH_IN_TMP/* /root/copied; true'} }"
	on n1 mkdir /root/copied
	for job in 9001 9002; do
		prolog "$job"
		as alice n1 touch "/scratch/alice/job_$job.n1/a$job" "/tmp/job_$job/b$job"
	done
	on n1 sh -ec 'umount /run/tidynode/ipc/.tidynode-job-*; rm -r /run/tidynode'

	wait_until nothing_is_owed

	assert_equal "$(on n1 ls /root/copied | xargs)" 'a9001 a9002 b9001 b9002'
	refute exists n1 /scratch/alice
}

@test "an action before cleanup passes over a job that began before there were folders" {
	action="action 'copy' { before = cleanup  run = {'/bin/sh', '-c', 'mv \$TIDYNODE_SCRATCH/* /root'} }"
	configure_nodes "$action" 'mode = report'
	prolog 9001
	configure_nodes "$action"
	prolog 9002
	as alice n1 touch /scratch/alice/job_9002.n1/made-before

	epilog 9001
	assert_regex "$(hook_event n1 epilog 9001 .problems)" 'copy before the cleanup of job 9001 did not run'

	# Where the records are lost, the folder itself shows that the job had one.
	on n1 sh -ec 'umount /run/tidynode/ipc/.tidynode-job-*; rm -r /run/tidynode /var/lib/tidynode/owed'
	epilog 9002
	assert exists n1 /root/made-before
	wait_until nothing_is_owed
}

@test "an action's background child is killed and logged, and a daemon lives on" {
	put n1 /root/start 755 <<-'EOF'
		#!/bin/sh
		sleep 1001 &
		setsid --wait sh -c 'sleep 1002 </dev/null >/dev/null 2>&1 &'
		until pgrep --exact --full 'sleep 1001'; do :; done
	EOF
	configure_nodes "action 'start' { before = job  run = {'/root/start'} }"

	job=$(run_job alice n1 true)

	assert_regex "$(hook_event n1 prolog "$job" .problems)" \
		"action start before job $job left sleep running, which was killed"
	refute on n1 pgrep --exact --full 'sleep 1001'
	on n1 pkill --exact --full 'sleep 1002'
}

@test "a sweep may name a service's folder, but no link leads it further into the system" {
	on n1 sh -ec 'install -d -m 1777 /run/pyxis /etc/open /var/lib/open; ln -s /etc/open /run/link; ln -s /var/lib/open /link'
	as alice n1 touch /run/pyxis/image /etc/open/file /var/lib/open/file
	on n1 touch /run/pyxis/roots
	configure_nodes "sweep '/run/pyxis' { system_folder = yes }" \
		"sweep '/run/link' { system_folder = yes }" "sweep '/link' {}"

	epilog 9001

	assert_equal "$(on n1 ls /run/pyxis)" roots
	on n1 rm /etc/open/file /var/lib/open/file
}
