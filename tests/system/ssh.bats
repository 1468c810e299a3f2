#!/usr/bin/env bats
# bats file_tags=debian13
# pam_tidynode.so, with the real sshd and pam_slurm_adopt. It is `required` here, so that any
# failure that it returned would refuse the login.

load lib/common
load lib/plugin
load lib/ssh

readonly VARIABLES='echo "$SCRATCH,$TMPDIR,$SLURM_TIDYNODE_TMPDIR"'

setup_file() {
	start_plugin_cluster 'n1 n2'
	start_sshd n1 n2
}

setup() {
	configure_nodes
}

teardown() {
	leave_nodes_idle
}

@test "sessions and steps share the job's folders, IPC and variables, which go with the job" {
	before=$(traces n1)
	job=$(start_job alice n1 'touch /tmp/a /var/tmp/b')

	session n1 'touch /dev/shm/c /dev/mqueue/d; segment 7 e'

	assert_equal "$(session n1 "$LOOK")" abcde
	assert_equal "$(step "$job" sh -c "$LOOK")" abcde
	assert_equal "$(session n1 "$VARIABLES")" "/scratch/alice/job_$job.n1,/tmp,/tmp"
	assert_equal "$(step "$job" sh -c "$VARIABLES")" "/scratch/alice/job_$job.n1,/tmp,/tmp"
	as alice ctl scp n1:/tmp/a copied
	refute exists n1 /tmp/a

	spawn alice ctl ssh n1 'cd /tmp; touch /shared/logged-in; exec sleep infinity'
	wait_until test -e "$LAB/shared/logged-in"
	end_job "$job"
	assert_traces n1 "$before"
}

@test "root, a user with no job and a user in another's job are left as they are" {
	on n1 touch /var/tmp/n
	start_job alice n1 'touch /tmp/a'
	peek='find /tmp /var/tmp -maxdepth 1 -name "?" -printf %f; echo "$SCRATCH"'
	assert_equal "$(as bob ctl ssh -n n1 "$peek")" n
	assert_equal "$(session -l root n1 "$peek")" n
	on n1 rm /var/tmp/n

	# pam_slurm_adopt makes no such sessions, so root's own job opens them.
	on n1 sh -c 'tail -n 1 /etc/pam.d/sshd >>/etc/pam.d/runuser'
	for user in root alice; do
		run -0 on ctl srun --nodelist n1 env -u SCRATCH runuser -u "$user" -- sh -c 'echo "[$SCRATCH]"'
		assert_line '[]'
	done
}

@test "a session follows a job that has opted out of private folders" {
	configure_nodes 'private { allow_opt_out = yes }'
	job=$(start_job alice n1 true --no-private-tmp)
	scratch=/scratch/alice/job_$job.n1

	assert_equal "$(session n1 "$VARIABLES")" "$scratch,$scratch,$scratch"
	assert_equal "$(session n1 readlink /proc/self/ns/{mnt,ipc})" "$(on n1 readlink /proc/self/ns/{mnt,ipc})"
}

@test "a session that cannot be set up goes on, and only a user at a terminal is told" {
	job=$(start_job alice n1)
	on n1 rm -r "$(holder "$job" /var/tmp)"
	message="not set up like its job: cannot mount the job's private /var/tmp: No such file"

	run -0 session n1 echo logged in
	assert_output 'logged in'
	assert_equal "$(session n1 readlink /proc/self/ns/{mnt,ipc})" "$(on n1 readlink /proc/self/ns/{mnt,ipc})"
	wait_until grep -q "$message" "$LAB/n1/var/log/syslog"
	run -0 as alice ctl ssh -tt n1 <<<exit
	assert_output --partial "$message"

	on n1 sh -ec "echo damaged >\$(echo /run/tidynode/jobs/$job.*)"
	run -0 session n1 echo logged in
	wait_until grep -q 'not set up like its job: cannot find the job' "$LAB/n1/var/log/syslog"
}

@test "ranks that mpirun starts by ssh are in their own job, although their user has a newer one" {
	as alice ctl mpicc.openmpi -o ranks /src/tests/system/lib/ranks.c
	put ctl /shared/rank 755 <<<$'#!/bin/sh -e\necho "$(hostname) $(cat /tmp/mark) $SCRATCH"; exec ~/ranks'
	job=$(submit alice --nodelist n1,n2 --nodes 2 <<-'EOF'
		#!/bin/bash -e
		srun sh -c 'echo marked >/tmp/mark'
		until [[ -e /shared/newer ]]; do sleep 0.1; done
		unset "${!SLURM_@}"
		mpirun.openmpi --mca plm ssh --host n1:2,n2:2 --bind-to none /shared/rank
	EOF
	)
	wait_until job_is "$job" RUNNING
	start_job alice n2 'touch /shared/newer'

	wait_for_job "$job"

	run job_output alice "$job"
	assert_line '4 ranks, sum 6'
	assert_line "n2 marked /scratch/alice/job_$job.n2"
	assert grep -q 'Accepted publickey for alice' "$LAB/n2/var/log/syslog"
}

@test "sbcast reaches scratch, and not the private /tmp, as the doctor notes" {
	job=$(start_job alice n1 'sbcast /bin/true $SCRATCH/sent; sbcast /bin/true /tmp/sent')

	step "$job" sh -ec '$SCRATCH/sent; test ! -e /tmp/sent'
	run on n1 tidynode doctor
	assert_line --partial private-beside-sbcast
}

@test "the module needs only libc and PAM" {
	run on n1 sh -c 'readelf --dynamic /usr/local/lib/security/pam_tidynode.so | grep -o "\[lib.*" | sort'
	assert_output $'[libc.so.6]\n[libpam.so.0]'
}
