#!/usr/bin/env bats
# bats file_tags=forky-vm
# What a site meets on a node with systemd, logind, cgroup v2 and configless Slurm 26.05.

load lib/common
load lib/cleanup
load lib/guest

setup_file() {
	start_site
}

setup() {
	configure n1 <<-EOF
		mode = enforce
		scratch { path = '/scratch/%u/job_%j' }
	EOF
}

teardown() {
	show_logs
	leave_node_idle
	log_out alice
	log_out bob
}

@test "what a killed slurmstepd leaves in a cgroup named by SLUID goes, and the other job stays" {
	other=$(queue_job alice n1)
	job=$(start_job alice n1 'sleep infinity & echo $! >orphan.pid')
	wait_for_start "$other"
	orphan=$(</home/alice/orphan.pid)
	assert_regex "$(<"/proc/$orphan/cgroup")" '^0::/system.slice/(n1_)?slurmstepd.scope/s[0-9A-Z]{13}/'
	pkill -KILL --full "^slurmstepd: \[$job\."
	assert is_alive n1 "$orphan"

	cancel_job "$job"

	refute is_alive n1 "$orphan"
	assert_equal "$(hook_event n1 epilog "$job" "any(.items[]; .id == $orphan)")" true
	assert job_is "$other" RUNNING
	refute exists n1 "/scratch/alice/job_$job"
}

@test "a user's ssh session ends with their last job, and another user's stays" {
	log_in alice 'mess make session'
	log_in bob 'mess make bystander'
	assert is_logged_in alice

	run_job alice n1 true

	assert_mess gone session
	wait_until not is_logged_in alice
	assert_mess intact bystander
	assert is_logged_in bob
}

@test "with logins = keep a user who is logged in loses nothing, until a job ends after the logout" {
	configure_also 'logins = keep'
	log_in alice 'mess make session'

	job=$(run_job alice n1 true)
	assert_mess intact session
	assert is_logged_in alice
	refute exists n1 "/scratch/alice/job_$job"

	log_out alice
	assert exists n1 /tmp/session.file
	run_job alice n1 true
	assert_mess gone session
}

@test "with logins = keep a service manager that lingers is no login" {
	configure_also 'logins = keep'
	loginctl enable-linger alice
	wait_until systemctl is-active --quiet "user@$(uid_of alice)"
	as alice n1 touch /tmp/left

	run_job alice n1 true

	# As the doctor's note says.
	wait_until not systemctl is-active --quiet "user@$(uid_of alice)"
	run on n1 tidynode doctor
	assert_line --partial 'lingering user such as alice'
	refute systemctl is-active --quiet "user@$(uid_of alice)"
	loginctl disable-linger alice
	refute exists n1 /tmp/left
}

@test "the plugin reaches a configless node, and systemd-tmpfiles spares a job's private /tmp" {
	configure_also 'private {}'
	job=$(start_job alice n1 'touch /tmp/private')
	refute exists n1 /tmp/private
	private=$(find /tmp/.tidynode-job-* -name private)
	mkdir /tmp/unprotected
	# The same rule as the distribution's, but for files of any age.
	echo 'q /tmp 1777 root root 0' >/etc/tmpfiles.d/tmp.conf
	echo "x $BATS_RUN_TMPDIR" >>/etc/tmpfiles.d/tmp.conf

	systemd-tmpfiles --clean --prefix /tmp

	refute exists n1 /tmp/unprotected
	assert exists n1 "$private"
	end_job "$job"
	refute exists n1 "$private"
}

@test "an ssh session enters a job named by SLUID, once pam_systemd is out as the doctor says" {
	configure_also 'private {}'
	cp -R /etc/pam.d /etc/pam.d.saved
	printf '%s\n' 'account required pam_slurm_adopt.so' \
		'session optional /usr/local/lib/security/pam_tidynode.so' >>/etc/pam.d/sshd
	job=$(start_job alice n1 'touch /tmp/private')

	sh -ec "$(on n1 tidynode doctor --json | jq -r '.[] | select(.finding == "ssh-leaves-job").mend')"
	log_in alice 'ls -d /tmp/private "$SCRATCH" >/shared/seen 2>&1; true'

	cp -R /etc/pam.d.saved/. /etc/pam.d
	assert_equal "$(</shared/seen)" "/scratch/alice/job_$job"$'\n/tmp/private'
}

@test "the shipped units drain and resume a configless node, and never count as failed" {
	refute exists n1 /etc/slurm/slurm.conf
	configure_also "file '/run/present' { failures = 1 }"
	mkdir -p /etc/systemd/system/tidynode-check.timer.d
	printf '[Timer]\nOnActiveSec=0\nRandomizedDelaySec=0\nAccuracySec=1ms\n' \
		>/etc/systemd/system/tidynode-check.timer.d/now.conf

	systemctl enable --now tidynode-check.timer
	wait_until node_is n1 drained
	wait_until not pgrep '^tidynode-check'
	assert_regex "$(node_reason n1)" '^tidynode: file /run/present'
	refute systemctl is-failed --quiet tidynode-check.service

	touch /run/present
	systemctl start tidynode-check.service
	wait_until node_is n1 idle
	wait_until journalctl --quiet --unit tidynode-check.service --grep resumed
	systemctl disable --now tidynode-check.timer
}

@test "logind removes a job's shared memory as the doctor warns, and no longer after its advice" {
	configure_also 'logins = keep' # which the doctor also asks of a controller
	job=$(start_job alice n1 'touch /dev/shm/before')
	log_in alice true
	loginctl terminate-user alice
	wait_until not exists n1 /dev/shm/before
	run on n1 tidynode doctor
	assert_output --partial 'logind removes the shared memory'
	assert_output --partial /etc/systemd/logind.conf.d/tidynode.conf

	printf '[Login]\nRemoveIPC=no\n' | put n1 /etc/systemd/logind.conf.d/tidynode.conf
	systemctl restart systemd-logind
	as alice n1 srun --jobid "$job" --overlap touch /dev/shm/after
	log_in alice true
	loginctl terminate-user alice
	wait_until not loginctl show-user alice --property State

	assert exists n1 /dev/shm/after
	run -0 on n1 tidynode doctor
	refute_output --partial logind
}

@test "the doctor reads a configless node's settings, and sends its advice to the controller" {
	sed -i '/^HealthCheckInterval/d' "$SLURM_ETC/slurm.conf"
	scontrol reconfigure
	wait_until not grep -q ^HealthCheckInterval /run/slurm/conf/slurm.conf

	run -1 on n1 tidynode doctor

	assert_output --regexp "the controller's slurm.conf[^=]*HealthCheckInterval="
	refute_output --regexp 'conf-cache|/run/slurm/conf'
}
