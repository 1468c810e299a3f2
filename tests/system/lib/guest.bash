# A site as it is installed: the guest of tests/lab/forky-vm is itself the node n1, where systemd
# starts Slurm, munge and sshd from Debian's own units. The node is configless. The controller runs
# there too, so every MACHINE of the other tests' vocabulary is the guest.

# These tests change the system that they run on.
grep -qsw LAB_GUEST=systemd /proc/cmdline || die "run this through tests/lab/forky-vm"

export LAB=/lab SLURM_ETC=/etc/slurm-controller

as() {
	local home=/home/$1
	[[ $1 != root ]] || home=/root
	setpriv --reuid "$1" --regid "$1" --init-groups env --ignore-environment --chdir "$home" \
		PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin HOME="$home" USER="$1" "${@:3}" 3>&-
}

# The guest is thrown away.
teardown_file() {
	:
}

show_logs() {
	[[ ${BATS_TEST_COMPLETED-} ]] || journalctl --no-pager --lines 60
}

install_tidynode() {
	cp -R build/stage/. /
	find build/tests/tools/* tests/system/bin/* -maxdepth 0 -type f -executable \
		-exec install -t /usr/local/bin {} +
	mkdir -p /scratch "$LAB"
	install -d -m 1777 /shared
	ln -s /shared /home "$LAB"
	ln -s / "$LAB/n1"
}

# slurmd does not take 127.0.0.1 for an address.
set_up_network() {
	hostname n1
	ip address add 192.0.2.2/32 dev lo
	printf '%s\n' '127.0.0.1 localhost' '192.0.2.2 n1' >/etc/hosts
}

add_users() {
	local user
	ssh-keygen -q -t ed25519 -N '' -f /root/key
	for user in alice bob; do
		useradd --key SUB_UID_COUNT=0 --key SUB_GID_COUNT=0 --create-home --shell /bin/bash "$user"
		install -D -m 644 /root/key.pub "/home/$user/.ssh/authorized_keys"
	done
}

# Slurm's defaults for cgroups, and the lines that tidynode ships.
configure_slurm() {
	mkdir -p "$SLURM_ETC" /etc/systemd/system/slurmctld.service.d
	cat - /usr/local/share/tidynode/slurm.conf >"$SLURM_ETC/slurm.conf" <<-'EOF'
		ClusterName=lab
		SlurmctldHost=n1
		SlurmUser=slurm
		SlurmctldParameters=enable_configless
		SlurmctldPidFile=/run/slurmctld/slurmctld.pid
		StateSaveLocation=/var/lib/slurm/slurmctld
		SlurmdSpoolDir=/var/lib/slurm/slurmd
		SlurmdParameters=config_overrides
		SelectTypeParameters=CR_CPU
		ProctrackType=proctrack/cgroup
		TaskPlugin=task/cgroup
		MailProg=/bin/true
		NodeName=n1 CPUs=8
		PartitionName=low Nodes=ALL Default=YES
	EOF
	cp /usr/local/share/tidynode/plugstack.conf "$SLURM_ETC"
	printf '[Unit]\nConditionPathExists=\n' >/etc/systemd/system/slurmctld.service.d/lab.conf
	echo "SLURM_CONF=$SLURM_ETC/slurm.conf" >/etc/default/slurmctld
	echo 'SLURMD_OPTIONS=--conf-server n1' >/etc/default/slurmd
}

start_site() {
	cd "$CHECKOUT" || return
	install_tidynode
	set_up_network
	add_users
	configure_slurm
	# logind would wait 10 s after each logout, and waiting is costly in an emulator.
	printf '[Login]\nUserStopDelaySec=0\n' | put n1 /etc/systemd/logind.conf.d/lab.conf
	systemctl restart systemd-logind
	systemctl daemon-reload
	systemctl start munge ssh slurmctld
	systemctl start slurmd
	wait_until node_is n1 idle
}

# log_in USER COMMANDS: over ssh. The session stays open after the shell COMMANDS, until log_out.
log_in() {
	rm -f "/shared/$1.ready"
	ssh -f -i /root/key -o StrictHostKeyChecking=no -o LogLevel=error "$1@n1" \
		"$2 && touch /shared/$1.ready && exec sleep infinity" >/dev/null 2>&1 3>&-
	wait_until test -e "/shared/$1.ready"
}

# is_logged_in USER: according to logind.
is_logged_in() {
	[[ $(loginctl show-user "$1" --property State --value 2>/dev/null) =~ active|online ]]
}

# log_out USER: and wait until logind has stopped the user's service manager too.
log_out() {
	loginctl terminate-user "$1" 2>/dev/null || true
	wait_until not pgrep --uid "$1" >/dev/null
}
