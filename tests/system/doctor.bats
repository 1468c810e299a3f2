#!/usr/bin/env bats
# bats file_tags=host,debian13
# tidynode doctor. Each test spoils a sound installation in one way, and applies the mend it gets.

load lib/common

readonly SLURM_FILE=/etc/slurm/slurm.conf
readonly PLUGSTACK=/etc/slurm/plugstack.conf
readonly LOGIND=/etc/systemd/logind.conf.d/tidynode.conf
readonly SBIN=/usr/local/sbin

setup_file() {
	start_machine solo
}

setup() {
	on solo rm -rf /etc/{slurm,tidynode,krb5.conf,krb5.conf.d,cron.d,systemd} /usr/local/bin/slurmd
	on solo truncate -s 0 /etc/fstab
	configure solo <<<'mode = enforce'
	put solo "$LOGIND" <<<$'[Login]\nRemoveIPC=no'
	put solo "$SLURM_FILE" <<-EOF
		SlurmctldHost=ctl
		Prolog=$SBIN/tidynode-prolog
		Epilog=$SBIN/tidynode-epilog
		HealthCheckProgram=$SBIN/tidynode-check
		HealthCheckInterval=300
		PrologFlags=Alloc
		RequeueExit=85
		SchedulerParameters=nohold_on_prolog_fail
	EOF
}

# append FILE LINE...
append() {
	printf '%s\n' "${@:2}" | on solo tee -a "$1" >/dev/null
}

# drop KEY: from slurm.conf.
drop() {
	on solo sed -i "/^$1=/d" "$SLURM_FILE"
}

# Make slurmd claim another release.
pretend_release() {
	printf '#!/bin/sh\necho slurm %s.1\n' "$1" | put solo /usr/local/bin/slurmd 755
}

assert_sound() {
	run on solo tidynode doctor
	assert_output 'Nothing to mend.'
	assert_success
}

# assert_finding NAME MEND: it is the only one.
assert_finding() {
	run on solo tidynode doctor --json
	assert_failure 1
	assert_equal "$(jq -r '.[] | .finding + " " + .mend' <<<"$output")" "$1 $2"
}

# assert_mended NAME MEND: and putting the line where the doctor says, or running it, cures it.
assert_mended() {
	local where
	assert_finding "$@"
	where=$(jq -r '.[0].where // ""' <<<"$output")
	if [[ -z $where ]]; then
		on solo sh -c "$2"
	else
		on solo sed -i "\\|^${2%%=*}=|d" "${where%%,*}" || true
		append "${where%%,*}" "$2"
	fi
	assert_sound
}

@test "a sound installation has no finding, and the text shows each with its mend" {
	assert_sound
	drop RequeueExit

	run as alice solo tidynode doctor
	assert_failure 1
	assert_line --index 1 --regexp '^no-requeue-exit +a job that saves'
	assert_line --index 2 --regexp "^ +in $SLURM_FILE$"
	assert_line --index 3 --regexp '^ +RequeueExit=85$'
}

@test "report mode, also when conf.d sets it" {
	put solo /etc/tidynode/conf.d/trial.conf <<<'mode = report'
	assert_mended report-mode 'mode = enforce'
}

@test "a deadline that is too short" {
	append /etc/tidynode/tidynode.conf 'deadline = 20s'
	assert_mended short-deadline 'deadline = 37s'
}

@test "an invalid configuration, and a missing slurm.conf" {
	configure solo <<<'mode = force'
	assert_finding invalid-configuration \
		'tidynode config  # after editing /etc/tidynode/tidynode.conf'
	assert_output --partial "tidynode.conf:1: mode 'force'"

	configure solo <<<'mode = enforce'
	on solo rm "$SLURM_FILE"
	assert_finding no-slurm-conf 'SLURM_CONF=/path/to/slurm.conf tidynode doctor'
}

@test "a hook that is not wired up, missing or not executable" {
	for key in Prolog Epilog; do
		hook=${key,}
		drop "$key"
		assert_mended "$hook-not-wired" "$key=$SBIN/tidynode-$hook"
		on solo sed -i "s|$SBIN/tidynode-$hook|/opt/tidynode-$hook|" "$SLURM_FILE"
		assert_mended "$hook-not-executable" "$key=$SBIN/tidynode-$hook"
		on solo chmod -x "$SBIN/tidynode-$hook"
		assert_mended "$hook-not-executable" "chmod +x $SBIN/tidynode-$hook"
	done
}

@test "a site's own hook keeps its place, in the way that the release allows" {
	put solo /etc/slurm/site 755 <<<$'#!/bin/sh\n# one day: tidynode-epilog'
	append "$SLURM_FILE" Epilog=/etc/slurm/site
	pretend_release 24.05
	assert_sound
	pretend_release 23.11
	assert_mended epilog-not-wired "$SBIN/tidynode-epilog || exit"

	on solo mkdir /etc/slurm/epilog.d
	append "$SLURM_FILE" 'Epilog=/etc/slurm/epilog.d/*'
	assert_mended epilog-not-wired \
		"ln -s $SBIN/tidynode-epilog /etc/slurm/epilog.d/50-tidynode-epilog"
}

@test "no periodic check, by Slurm, a timer or cron" {
	drop HealthCheckInterval
	assert_mended no-periodic-check HealthCheckInterval=300
	drop HealthCheckProgram
	assert_mended no-periodic-check "HealthCheckProgram=$SBIN/tidynode-check"
	on solo chmod -x "$SBIN/tidynode-check"
	assert_mended check-not-executable "chmod +x $SBIN/tidynode-check"

	append "$SLURM_FILE" HealthCheckProgram=/usr/sbin/nhc
	assert_finding no-periodic-check 'systemctl enable --now tidynode-check.timer'
	put solo /etc/systemd/system/timers.target.wants/tidynode-check.timer </dev/null
	assert_sound
	on solo rm -r /etc/systemd/system
	put solo /etc/cron.d/node <<<'*/5 * * * * root tidynode check'
	assert_sound
}

@test "a missing flag is added to those that are there" {
	append "$SLURM_FILE" PrologFlags=Serial
	assert_mended no-alloc PrologFlags=Serial,Alloc
	append "$SLURM_FILE" SchedulerParameters=bf_continue
	assert_mended prolog-failure-holds SchedulerParameters=bf_continue,nohold_on_prolog_fail
	append "$SLURM_FILE" RequeueExit=1-84,185
	assert_mended no-requeue-exit RequeueExit=1-84,185,85
	append "$SLURM_FILE" HealthCheckNodeState=CYCLE,NONDRAINED_IDLE
	assert_mended check-skips-drained HealthCheckNodeState=CYCLE,NONDRAINED_IDLE,IDLE

	append "$SLURM_FILE" PrologFlags=Contain RequeueExit=3,80-90
	assert_sound
}

@test "a timeout of Slurm's that comes before the deadline" {
	for key in PrologEpilogTimeout PrologTimeout EpilogTimeout; do
		append "$SLURM_FILE" "$key=50"
		assert_mended hook-timeout "$key=60"
	done
	on solo sed -i /Timeout=/d "$SLURM_FILE"
	append /etc/tidynode/tidynode.conf 'deadline = 2m'
	assert_mended check-timeout 'deadline = 54s'
}

@test "preemption that never reaches batch scripts" {
	append "$SLURM_FILE" PreemptType=preempt/partition_prio PreemptMode=SUSPEND,GANG
	assert_sound

	append "$SLURM_FILE" 'PartitionName=low PreemptMode=REQUEUE GraceTime=120'
	pretend_release 22.05
	assert_mended preemption-unheard SlurmctldParameters=preempt_send_user_signal
	drop SlurmctldParameters
	pretend_release 23.02
	assert_mended preemption-unheard PreemptParameters=send_user_signal
}

@test "logins are killed on a controller" {
	append "$SLURM_FILE" SlurmctldHost=solo2
	assert_sound
	append "$SLURM_FILE" 'SlurmctldHost=solo.example.org(192.0.2.99)'
	assert_mended logins-on-controller 'logins = keep'
}

@test "private without the plugin, or with one for another release" {
	plugin=/usr/local/lib/slurm/spank_tidynode.so
	append /etc/tidynode/tidynode.conf 'private {}'
	put solo "$PLUGSTACK" <<<"#required $plugin"
	assert_mended private-without-plugin "required $plugin"

	put solo "$PLUGSTACK" <<<'include plugstack.d/*.conf'
	put solo /etc/slurm/plugstack.d/tidynode.conf <<<'optional spank_tidynode.so'
	assert_sound
	append "$SLURM_FILE" PluginDir=/opt/one:/opt/two
	assert_finding plugin-unreadable "required $plugin"

	drop PluginDir
	pretend_release 21.08
	assert_finding plugin-release 'make clean install-plugin  # or upgrade the package'
	assert_output --regexp 'built for Slurm 2[2-9]\.[0-9]{2}, and Slurm 21\.08 refuses it'
}

@test "a private /tmp beside Kerberos NFS" {
	append /etc/fstab 'nas:/home /home nfs4 rw,sec=krb5p 0 0'
	assert_sound

	append /etc/tidynode/tidynode.conf 'private {}'
	put solo "$PLUGSTACK" <<<'required spank_tidynode.so'
	put solo /etc/krb5.conf <<<$'[libdefaults]\ndefault_ccache_name = FILE:/tmp/krb5cc_%{uid}'
	assert_mended private-beside-kerberos 'default_ccache_name = KEYRING:persistent:%{uid}'
}

@test "logind removes IPC objects, unless it was built or told not to" {
	on solo truncate -s 0 "$LOGIND"
	put solo /etc/systemd/logind.conf <<<$'[Login]\n#RemoveIPC=no'
	assert_sound

	put solo /etc/systemd/logind.conf <<<$'[Login]\n#RemoveIPC=yes'
	assert_mended logind-removes-ipc RemoveIPC=no
}
