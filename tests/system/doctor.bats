#!/usr/bin/env bats
# bats file_tags=host,debian13,forky
# tidynode doctor. Each test breaks a sound installation in one way, and applies the fix it gets.

load lib/common

readonly SLURM_FILE=/etc/slurm/slurm.conf
readonly PLUGSTACK=/etc/slurm/plugstack.conf
readonly LOGIND=/etc/systemd/logind.conf.d/tidynode.conf
readonly SBIN=/usr/local/sbin
readonly EVICT=/usr/local/bin/tidynode-evict

setup_file() {
	start_machine solo
}

setup() {
	on solo rm -rf /etc/{slurm,tidynode,krb5.conf,krb5.conf.d,cron.d,systemd,pam.d,subuid,containers} \
		/var/lib/systemd/linger /usr/local/bin/slurmd /usr/bin/podman
	on solo truncate -s 0 /etc/fstab
	on solo chmod +x "$EVICT"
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

# pretend_release RELEASE [MAINTENANCE_NUMBER]: make slurmd claim another release.
pretend_release() {
	printf '#!/bin/sh\necho slurm %s.%s\n' "$1" "${2:-1}" | put solo /usr/local/bin/slurmd 755
}

load_plugin() {
	put solo "$PLUGSTACK" <<<'required spank_tidynode.so'
}

assert_sound() {
	run on solo tidynode doctor
	assert_equal "${lines[-1]}" 'No problems were found.'
	assert_success
}

# assert_notes ['NAME FIX']: there is no problem, and no note other than that.
assert_notes() {
	run -0 on solo tidynode doctor --json
	assert_equal "$(jq -r '.[] | .finding + " " + .mend' <<<"$output")" "${1-}"
}

# assert_finding NAME FIX: it is the only one that is not a note.
assert_finding() {
	run on solo tidynode doctor --json
	assert_failure 1
	output=$(jq 'map(select(.note | not))' <<<"$output")
	assert_equal "$(jq -r '.[] | .finding + " " + .mend' <<<"$output")" "$1 $2"
}

# assert_fixed NAME FIX: and putting the line where the doctor says, or running it, cures it.
assert_fixed() {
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

@test "a sound installation has no finding, and the text shows each with its fix" {
	load_plugin
	assert_sound
	assert_output 'No problems were found.'
	drop RequeueExit

	run as alice solo tidynode doctor
	assert_failure 1
	assert_line --index 1 --regexp '^no-requeue-exit +a job that checkpoints'
	assert_line --index 2 --regexp "^ +in $SLURM_FILE$"
	assert_line --index 3 --regexp '^ +RequeueExit=85$'
}

@test "report mode, also when conf.d sets it" {
	put solo /etc/tidynode/conf.d/trial.conf <<<'mode = report'
	assert_fixed report-mode 'mode = enforce'
}

@test "a deadline that is too short" {
	append /etc/tidynode/tidynode.conf 'deadline = 20s'
	assert_fixed short-deadline 'deadline = 37s'
}

@test "a timeout that the deadline cuts short, and a group that does not exist" {
	append /etc/tidynode/tidynode.conf 'command slow { run = /bin/true  timeout = 50s }'
	assert_fixed long-timeout 'deadline = 55s'

	append /etc/tidynode/tidynode.conf 'exempt_groups = {weel}'
	assert_finding unknown-name 'tidynode config  # after editing /etc/tidynode/tidynode.conf'
	assert_output --partial "tidynode.conf:4: exempt_groups 'weel'"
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
		assert_fixed "$hook-not-wired" "$key=$SBIN/tidynode-$hook"
		on solo sed -i "s|$SBIN/tidynode-$hook|/opt/tidynode-$hook|" "$SLURM_FILE"
		assert_fixed "$hook-not-executable" "$key=$SBIN/tidynode-$hook"
		on solo chmod -x "$SBIN/tidynode-$hook"
		assert_fixed "$hook-not-executable" "chmod +x $SBIN/tidynode-$hook"
	done
}

@test "a site's own hook keeps its place, in the way that the release allows" {
	put solo /etc/slurm/site 755 <<<$'#!/bin/sh\n# one day: tidynode-epilog'
	append "$SLURM_FILE" Epilog=/etc/slurm/site
	pretend_release 24.05
	assert_sound
	pretend_release 23.11
	assert_fixed epilog-not-wired "$SBIN/tidynode-epilog || exit"

	on solo mkdir /etc/slurm/epilog.d
	append "$SLURM_FILE" 'Epilog=/etc/slurm/epilog.d/*'
	assert_fixed epilog-not-wired \
		"ln -s $SBIN/tidynode-epilog /etc/slurm/epilog.d/50-tidynode-epilog"
}

@test "no periodic check, by Slurm, a timer or cron" {
	drop HealthCheckInterval
	assert_fixed no-periodic-check HealthCheckInterval=300
	drop HealthCheckProgram
	assert_fixed no-periodic-check "HealthCheckProgram=$SBIN/tidynode-check"
	on solo chmod -x "$SBIN/tidynode-check"
	assert_fixed check-not-executable "chmod +x $SBIN/tidynode-check"

	append "$SLURM_FILE" HealthCheckProgram=/usr/sbin/nhc
	assert_finding no-periodic-check 'systemctl enable --now tidynode-check.timer'
	put solo /etc/systemd/system/timers.target.wants/tidynode-check.timer </dev/null
	assert_sound
	on solo rm -r /etc/systemd/system
	put solo /etc/cron.d/node <<<'*/5 * * * * root tidynode check'
	assert_sound
}

@test "a missing flag is added to those that are there" {
	load_plugin
	append "$SLURM_FILE" PrologFlags=Serial
	assert_fixed no-alloc PrologFlags=Serial,Alloc
	append "$SLURM_FILE" SchedulerParameters=bf_continue
	assert_fixed prolog-failure-holds SchedulerParameters=bf_continue,nohold_on_prolog_fail
	append "$SLURM_FILE" RequeueExit=1-84,185
	assert_fixed no-requeue-exit RequeueExit=1-84,185,85
	append "$SLURM_FILE" HealthCheckNodeState=CYCLE,NONDRAINED_IDLE
	assert_fixed check-skips-drained HealthCheckNodeState=CYCLE,NONDRAINED_IDLE,IDLE

	append "$SLURM_FILE" PrologFlags=Contain RequeueExit=3,80-90
	assert_sound
}

@test "a check that Slurm runs only at its start or after a reboot" {
	pretend_release 26.05
	for state in START_ONLY reboot_only; do
		append "$SLURM_FILE" "HealthCheckNodeState=$state"
		assert_fixed no-periodic-check HealthCheckNodeState=ANY
	done

	append "$SLURM_FILE" HealthCheckNodeState=START_ONLY
	pretend_release 25.05
	assert_sound
	pretend_release 25.11
	drop HealthCheckInterval
	assert_finding no-periodic-check 'HealthCheckInterval=300 HealthCheckNodeState=ANY'
}

@test "DeferBatch stands for Alloc only from 26.05" {
	append "$SLURM_FILE" PrologFlags=DeferBatch
	pretend_release 26.05
	assert_sound
	pretend_release 25.11
	assert_fixed no-alloc PrologFlags=DeferBatch,Alloc
}

@test "the settings for checkpoints are asked for only where jobs can be expected to checkpoint" {
	drop RequeueExit
	assert_sound

	append "$SLURM_FILE" PreemptType=preempt/qos PreemptParameters=send_user_signal
	assert_finding no-requeue-exit RequeueExit=85

	drop PreemptParameters
	on solo chmod -x "$EVICT"
	assert_sound
}

@test "RunInJob, on the releases that may start the Epilog as the job's user" {
	append "$SLURM_FILE" PrologFlags=Alloc,RunInJob,NoHold
	for release in '24.05 8' '25.11 4' '26.05 0'; do
		pretend_release "${release% *}" "${release#* }"
		assert_sound
	done
	for release in '24.11 0' '25.05 8' '25.11 3'; do
		pretend_release "${release% *}" "${release#* }"
		assert_finding epilog-as-user PrologFlags=Alloc,Contain,NoHold
	done

	append "$SLURM_FILE" JobContainerType=job_container/tmpfs
	assert_sound
	append "$SLURM_FILE" X11Parameters=home_xauthority PrologFlags=X11,RunInJob
	pretend_release 25.11 4
	assert_fixed epilog-as-user PrologFlags=X11,Contain
}

@test "an IPC namespace that cannot be joined from Slurm's namespaces" {
	append /etc/tidynode/tidynode.conf 'private {}'
	load_plugin
	append "$SLURM_FILE" NamespaceType=namespace/linux
	append /etc/slurm/namespace.yaml 'defaults:' '  clone_ns_flags:' '  # - CLONE_NEWUSER'
	assert_sound
	append /etc/slurm/namespace.yaml '    - CLONE_NEWUSER'
	assert_finding private-ipc-in-user-namespace 'ipc = no'
	configure solo <<<$'mode = enforce\nprivate { ipc = no }'
	assert_sound

	configure solo <<<$'mode = enforce\nprivate {}'
	append "$SLURM_FILE" NamespaceType=namespace/tmpfs PrologFlags=RunInJob
	assert_sound
	append /etc/slurm/job_container.conf 'BasePath=/var/ns EntireStepInNS=true'
	assert_fixed private-ipc-not-shared Shared=true
}

@test "a timeout of Slurm's that comes before the deadline" {
	for key in PrologEpilogTimeout PrologTimeout EpilogTimeout; do
		append "$SLURM_FILE" "$key=50"
		assert_fixed hook-timeout "$key=60"
	done
	on solo sed -i /Timeout=/d "$SLURM_FILE"
	append /etc/tidynode/tidynode.conf 'deadline = 2m'
	assert_fixed check-timeout 'deadline = 54s'
}

@test "preemption that never reaches batch scripts" {
	append "$SLURM_FILE" PreemptType=preempt/partition_prio PreemptMode=SUSPEND,GANG
	assert_sound

	append "$SLURM_FILE" 'PartitionName=low PreemptMode=REQUEUE GraceTime=120'
	pretend_release 22.05
	assert_fixed preemption-unheard SlurmctldParameters=preempt_send_user_signal
	drop SlurmctldParameters
	pretend_release 23.02
	assert_fixed preemption-unheard PreemptParameters=send_user_signal
}

@test "a Slurm that holds jobs which often save in their GraceTime" {
	append "$SLURM_FILE" PreemptType=preempt/partition_prio PreemptParameters=send_user_signal \
		'PartitionName=low PreemptMode=REQUEUE GraceTime=0'
	pretend_release 24.05
	assert_notes

	append "$SLURM_FILE" 'PartitionName=lower PreemptMode=REQUEUE GraceTime=120'
	assert_notes 'preempted-jobs-held MaxBatchRequeue=100'
	pretend_release 23.11
	assert_notes

	pretend_release 26.05
	drop PartitionName
	append "$SLURM_FILE" 'PartitionName=low PreemptMode=SUSPEND GraceTime=120'
	assert_notes
	append "$SLURM_FILE" PreemptType=preempt/qos
	assert_notes 'preempted-jobs-held MaxBatchRequeue=100'
	append "$SLURM_FILE" MaxBatchRequeue=20
	assert_notes
}

@test "logins are killed on a controller" {
	append "$SLURM_FILE" SlurmctldHost=solo2
	assert_sound
	append "$SLURM_FILE" 'SlurmctldHost=solo.example.org(192.0.2.99)'
	assert_fixed logins-on-controller 'logins = keep'
}

@test "private without the plugin, or with one for another release" {
	plugin=/usr/local/lib/slurm/spank_tidynode.so
	append /etc/tidynode/tidynode.conf 'private {}'
	put solo "$PLUGSTACK" <<<"#required $plugin"
	assert_fixed private-without-plugin "required $plugin"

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
	load_plugin
	put solo /etc/krb5.conf <<<$'[libdefaults]\ndefault_ccache_name = FILE:/tmp/krb5cc_%{uid}'
	assert_fixed private-beside-kerberos 'default_ccache_name = KEYRING:persistent:%{uid}'
}

@test "logind removes IPC objects, unless it was built or told not to" {
	on solo truncate -s 0 "$LOGIND"
	put solo /etc/systemd/logind.conf <<<$'[Login]\n#RemoveIPC=no'
	assert_sound

	put solo /etc/systemd/logind.conf <<<$'[Login]\n#RemoveIPC=yes'
	assert_fixed logind-removes-ipc RemoveIPC=no
}

@test "sbcast beside a private /tmp is a note, unless Slurm makes /tmp" {
	load_plugin
	append /etc/tidynode/tidynode.conf 'private {}'
	assert_sound
	assert_line --regexp '^private-beside-sbcast +note: a job does not see'

	append "$SLURM_FILE" JobContainerType=job_container/tmpfs
	assert_notes
	drop JobContainerType
	configure solo <<<$'mode = enforce\nprivate { directories = {/dev/shm} }'
	assert_notes
}

@test "pam_slurm_adopt without the PAM module, or with one that PAM will not find" {
	module=/usr/local/lib/security/pam_tidynode.so
	put solo /etc/pam.d/sshd <<<$'@include common-account\nauth include site\n#session optional '"$module"
	put solo /etc/pam.d/common-account <<<$'-account [success=ok default=die] \\\n\tpam_slurm_adopt.so log_level=1'
	put solo /etc/pam.d/site <<<$'@include site\nsession optional '"$module"
	assert_sound

	append /etc/tidynode/tidynode.conf 'scratch { path = /scratch/job_%j }'
	assert_notes "ssh-without-module session optional $module"
	load_plugin
	append /etc/tidynode/tidynode.conf 'private { directories = {/dev/shm} }'
	assert_fixed ssh-without-module "session optional $module"
	on solo mv "$module" /root
	assert_finding pam-module-not-found 'make install-pam  # or install the package'
	on solo mv /root/pam_tidynode.so "$module"
	on solo sed -i "s|$module|pam_tidynode.so|" /etc/pam.d/sshd
	assert_finding pam-module-not-found "session optional $module"

	on solo rm /etc/pam.d/common-account
	assert_sound
}

@test "pam_systemd beside pam_slurm_adopt" {
	append /etc/tidynode/tidynode.conf 'scratch fast { path = /scratch/job_%j }'
	put solo /etc/pam.d/sshd <<<$'account required pam_slurm_adopt.so\nsession substack password-auth'
	put solo /etc/pam.d/password-auth <<<$'-session\toptional\tpam_systemd.so\nsession optional /usr/local/lib/security/pam_tidynode.so'
	fix="sed -i --follow-symlinks '/pam_systemd\\.so/s/^/#/' /etc/pam.d/password-auth"
	assert_notes "ssh-leaves-job $fix"

	load_plugin
	append /etc/tidynode/tidynode.conf 'private { directories = {/dev/shm} }'
	on solo sh -ec 'mkdir -p /etc/systemd/system; ln -s /dev/null /etc/systemd/system/systemd-logind.service'
	assert_notes
	on solo rm -r /etc/systemd
	assert_fixed ssh-leaves-job "$fix"
}

@test "subordinate ids of a user who is cleaned up after are a note" {
	append /etc/tidynode/tidynode.conf 'exempt_groups = {bob}'
	append /etc/subuid root:100000:65536 bob:200000:65536 '#alice:300000:65536' gone:400000:65536
	assert_notes

	append /etc/subuid "$(uid_of alice):300000:65536"
	assert_notes 'subuids-not-cleaned subuids = yes'
	append /etc/tidynode/tidynode.conf 'subuids = yes'
	assert_notes
}

@test "a lingering user is a note, unless their processes stay" {
	put solo /var/lib/systemd/linger/alice </dev/null
	assert_notes 'lingering-user loginctl disable-linger alice'
	assert_output --partial 'their systemd --user and its services are killed'

	for setting in 'exempt_users = {alice}' 'scopes = {job}' 'processes { enabled = no }'; do
		configure solo <<<$'mode = enforce\n'"$setting"
		assert_notes
	done
}

@test "Podman with one store for jobs that each have a TMPDIR is a note" {
	put solo /usr/bin/podman 755 </dev/null
	assert_notes
	append /etc/tidynode/tidynode.conf 'scratch own { path = /scratch/%u  per = user  variables = {TMPDIR} }'
	assert_notes
	configure solo <<<'mode = enforce'

	append /etc/tidynode/tidynode.conf 'scratch { path = /scratch/job_%j }'
	put solo /etc/containers/storage.conf <<<$'[storage]\nrootless_storage_path = "/local/${USER}/$UID"'
	fix='rootless_storage_path = "$TMPDIR/containers"'
	assert_notes "podman-shares-store $fix"
	put solo /etc/containers/storage.conf <<<$'[storage]\n'"$fix"
	assert_notes
}
