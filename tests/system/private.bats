#!/usr/bin/env bats
# bats file_tags=host,debian13,forky
# A job's private folders and IPC namespace.

load lib/common
load lib/plugin

setup_file() {
	start_plugin_cluster 'n1 n2'
}

setup() {
	configure_nodes
}

teardown() {
	leave_nodes_idle
}

# The commands that leave NAME in everything that is private, and those that list what is there.
leave() {
	echo "echo $1 | tee /tmp/$1 /var/tmp/$1 /dev/shm/$1; touch /dev/mqueue/$1; segment 7 $1"
}
LOOK='find /tmp /var/tmp /dev/shm /dev/mqueue -mindepth 1; segment 7 2>&1 || true'

assert_sees() {
	assert_output "$(printf '%s\n' /{tmp,var/tmp,dev/shm,dev/mqueue}/"$1" "$1")"
}

@test "a job's steps share their folders and IPC, and neither its owner's other job nor the node sees them" {
	job=$(start_job alice n1 "$(leave first)")
	other=$(allocate alice n1)

	run step "$job" sh -c "$LOOK"
	assert_sees first
	run step "$other" sh -c "$LOOK"
	assert_output 'no such segment'
	refute on n1 segment 7
	assert_equal "$(on n1 find /tmp /var/tmp /dev/shm /dev/mqueue -maxdepth 1 -name first)" ''
}

@test "steps that start at the same moment share them too" {
	job=$(allocate alice n1)
	pids=()
	for number in 1 2 3 4; do
		step "$job" sh -c "touch /tmp/$number; segment $number x" &
		pids+=($!)
	done
	wait "${pids[@]}"

	run step "$job" sh -c 'ls /tmp; ipcs -m | grep -c alice'
	assert_output "$(printf '%s\n' 1 2 3 4 4)"
}

# bats test_tags=vm
@test "when one job ends its files, segments and their memory go, and the other's stay" {
	other=$(start_job alice n1 "$(leave second)")
	before=$(traces n1)
	shm_use=$(on n1 df --output=used /dev/shm)
	job=$(start_job alice n1 "$(leave first); head -c 8M /dev/zero >/dev/shm/big")
	watcher=$(spawn root n1 nsenter --ipc="$(holder "$job" /run/tidynode/ipc)" sleep infinity)
	wait_until on n1 grep -qx sleep "/proc/$watcher/comm"
	resident() { on n1 nsenter --target "$watcher" --ipc ipcs -m -u | grep 'pages resident'; }
	refute_regex "$(resident)" ' 0$'

	end_job "$job"

	assert_equal "$(on n1 df --output=used /dev/shm)" "$shm_use"
	assert_regex "$(resident)" ' 0$'
	on n1 kill "$watcher"
	assert_traces n1 "$before"
	run step "$other" sh -c "$LOOK"
	assert_sees second
}

@test "each private folder is on the node's file system, in a holder that its user cannot enter or move" {
	job=$(allocate alice n1)
	for folder in /tmp /var/tmp /dev/shm; do
		assert_equal "$(step "$job" stat -c '%d %a %U' "$folder")" "$(on n1 stat -c '%d 1777 root' "$folder")"
		refute as alice n1 ls "$(holder "$job" "$folder")"
		refute as alice n1 mv "$(holder "$job" "$folder")" "$folder/mine"
	done
}

@test "the IPC namespace has the node's limits" {
	limits='cat /proc/sys/kernel/{shmmax,shmmni,msgmnb,sem} /proc/sys/fs/mqueue/msg_max'
	on n1 sysctl -q kernel.shmmax=123456789 kernel.shmmni=999 kernel.msgmnb=20000 \
		kernel.sem='300 4000 50 60' fs.mqueue.msg_max=77

	run alone bash -c "$limits"
	assert_output "$(on n1 bash -c "$limits")"
	assert_line 123456789
}

# bats test_tags=vm
@test "a later mount of the node's shows in a job, and none of the job's shows on the node" {
	mounts() { on n1 findmnt --list --noheadings --types nonsfs; }
	before=$(mounts)
	job=$(queue_job alice n1 'touch /shared/started; until [ -e /mnt/late ]; do sleep 0.1; done')
	wait_until test -e "$LAB/shared/started"
	assert_equal "$(mounts)" "$before"

	on n1 sh -ec 'mount -t tmpfs late /mnt; touch /mnt/late'

	wait_for_start "$job"
	on n1 umount /mnt
}

@test "the user and age sweeps leave a live job's private files" {
	configure_nodes 'age_interval = 1s' "sweep '/tmp' { max_age = 1s }"
	job=$(start_job alice n1 "$(leave first); chmod 777 /tmp/first")
	as carol n1 touch /tmp/aged
	on n1 install -o carol /dev/null "$(holder "$job" /tmp)/contents/carols"
	on n1 install -o bob /dev/null "$(holder "$job" /tmp)/contents/bobs"
	has_aged() { as bob ctl srun --nodelist n1 true && ! exists n1 /tmp/aged; }

	wait_until has_aged

	run step "$job" ls /tmp
	assert_output "$(printf '%s\n' bobs carols first)"
}

@test "a working directory and an output file in /tmp are the node's, and the user is told" {
	configure_nodes 'scopes = {job}'
	as alice n1 sh -ec 'mkdir -p /tmp/work/run; echo input >/tmp/work/run/in; touch /tmp/other'

	job=$(run_job alice n1 'cat in >result; srun sh -c "pwd; ls /tmp"' --chdir /tmp/work/run -o /tmp/out)

	run on n1 cat /tmp/work/run/result /tmp/out
	assert_output - <<-EOF
		input
		tidynode: warning: the working directory /tmp/work/run is in this node's /tmp, which may be cleaned when the job ends
		tidynode: warning: the output file /tmp/out is in this node's /tmp, which may be cleaned when the job ends
		/tmp/work/run
		work
	EOF
	run alone --chdir /tmp/work/run cat in
	assert_line input
	on n1 rm -r /tmp/{work,other,out}
}

@test "a task's own output file in /tmp is the node's, unless the job itself started the step" {
	configure_nodes 'scopes = {job}'

	alone -o /tmp/task-%t echo outside
	alone --label -o /tmp/task-%t echo labelled
	job=$(run_job alice n1 'srun -o /tmp/inner-%t echo inside; cat /tmp/inner-0')

	run on n1 cat /tmp/task-0
	assert_line outside
	assert_line '0: labelled'
	assert_equal "$(job_output alice "$job")" inside
	on n1 rm /tmp/task-0
}

@test "a job whose working directory is a private folder itself is told so" {
	run alone --chdir /tmp true
	assert_output --partial 'the working directory /tmp is private to this job'

	run alone --chdir /tmp/only-on-the-login-node true
	assert_output --partial 'the working directory /tmp is private to this job'
}

@test "a working directory does not open the way to another job's holder, or to where a link leads" {
	job=$(start_job alice n1 "$(leave first)")
	as alice n1 ln -s /etc /tmp/link

	for folder in "$(holder "$job" /tmp)/contents" /tmp/link /tmp/. /tmp/../tmp /tmp//; do
		assert_equal "$(alone --chdir "$folder" ls -A /tmp 2>/dev/null)" ''
	done
}

@test "a link on either side of a shown folder leads no mount elsewhere" {
	as alice n1 sh -ec 'mkdir /tmp/work; touch /tmp/work/planted'
	job=$(start_job alice n1 '' --chdir /tmp/work --output /dev/null)

	as alice n1 sh -ec 'mv /tmp/work /tmp/aside; ln -s /etc /tmp/work'
	refute step "$job" test -e /tmp/work/passwd
	as alice n1 sh -ec 'rm /tmp/work; mv /tmp/aside /tmp/work'

	on n1 rmdir "$(holder "$job" /tmp)/contents/work" # as a cleaner of old folders would
	on n1 ln -s /mnt "$(holder "$job" /tmp)/contents/work"
	run step "$job" ls /mnt
	refute_line planted
	assert_output --partial "cannot mount the job's private /tmp: Not a directory"
	on n1 rm -r /tmp/work
}

@test "scratch that lies in a private folder is still the job's" {
	configure_nodes "scratch { path = '/var/tmp/job_%j' }"

	job=$(start_job alice n1 'touch "$SCRATCH/result"')

	assert exists n1 "/var/tmp/job_$job/result"
}

@test "a two-node MPI job runs with everything private" {
	assert_mpi_runs 2 /dev/shm
}

@test "after 40 short jobs, 8 at a time, the node has what it had before" {
	before=$(traces n1)

	seq 40 | as alice ctl xargs -P 8 -I NUMBER srun --quiet --nodelist n1 \
		sh -ec 'echo NUMBER | tee /tmp/x /dev/shm/x >/dev/null; ipcmk -M 4096' >/dev/null

	wait_until queue_is_empty
	assert_traces n1 "$before"
}
